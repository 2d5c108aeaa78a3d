"""Names and counts as a person is shown them."""

# The columns that follow `state` in any table of live results.
FIGURES = "probability", "state_count", "new_state_probability", "log_predictive", "anomaly_score"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """A name from a file or a server must not be able to steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def value_names(columns: list[str] | None, width: int) -> list[str]:
    return columns or (["value"] if width == 1 else [f"value_{j}" for j in range(width)])
