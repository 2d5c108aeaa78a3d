import json
import re
from pathlib import Path

from sohmm.filters.portable import reading

PAGE = (Path(__file__).parents[2] / "docs" / "tools.md").read_text()


def test_the_examples_work():
    (code,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    exec(code, {})
    (model,) = re.findall(r"```json\n(.*?)```", PAGE, re.DOTALL)
    assert reading.read(json.loads(model)).labels == [1, 2]


def test_every_field_is_documented():
    names = {*reading.MODEL_FIELDS, *reading.STATE_FIELDS, *reading.MODE_FIELDS}
    names |= {*reading.AUTOREGRESSION_FIELDS, *reading.SEASON_FIELDS}
    assert [name for name in names if f"`{name}`" not in PAGE] == []
