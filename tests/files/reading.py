"""Short ways to call the reader."""

from sohmm.service.files.options import ReadOptions
from sohmm.service.files.reader import read_body


def read(text, form="csv", **options):
    data = text if isinstance(text, bytes) else text.encode()
    return read_body(data, form, ReadOptions(**options), max_rows=1_000_000)
