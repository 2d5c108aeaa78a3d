"""Format 1 held the durable arrays under the same names, but for those that later formats added."""

from typing import Any

import numpy as np

BYTES = {"constant": 1}


def upgrade(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Its states were found by other rules, so they are kept rather than judged again."""
    registry = header["registry"]
    places = {label: state for state, label in enumerate(registry["labels"])}
    states, state = [], 0
    for label in arrays["marks.label"].tolist():
        states.append(state := places.get(label, state))
    for _, entry in registry["entries"]:
        entry["kept"] = len(places) > 1
    header |= {"engine": None, "archived": 0}
    arrays |= {
        "marks.label": arrays["marks.label"].astype("<i4"),
        "marks.state": np.array(states, "<i4") * (not header["settings"]["textbook"]),
    }
