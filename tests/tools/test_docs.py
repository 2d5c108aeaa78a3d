import json
import re
from pathlib import Path

from sohmm.filters.forms.schema import adapter
from sohmm.filters.portable import reading
from sohmm.filters.portable.description import Description

PAGE = (Path(__file__).parents[2] / "docs" / "tools.md").read_text()


def test_the_examples_work():
    (code,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    exec(code, {})
    (model,) = re.findall(r"```json\n(.*?)```", PAGE, re.DOTALL)
    assert reading.read(json.loads(model)).labels == [1, 2]


def test_every_field_is_documented():
    page = adapter(Description).json_schema()
    names = {
        name for part in [page, *page["$defs"].values()] for name in part.get("properties", ())
    }
    assert {"transitions", "evidence", "weight", "lag_sd", "profile", "low"} <= names
    assert [name for name in names if f"`{name}`" not in PAGE] == []
