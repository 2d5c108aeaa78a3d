"""What the index of a pandas Series or DataFrame says, known without importing pandas."""

from typing import Any


def index_of(values: Any) -> Any:
    """None for anything else, such as a list, whose `index` is a method."""
    index = getattr(values, "index", None)
    return index if hasattr(index, "dtype") else None


def times_of(values: Any, times: Any) -> Any:
    """Those given, or else the index if it holds times. A period counts from its start."""
    found = index_of(values) if times is None else times
    kind = getattr(found, "dtype", None)
    if kind is None:
        return times
    if str(kind).startswith("period["):
        return found.array.to_timestamp()
    return found if getattr(kind, "kind", None) == "M" else times
