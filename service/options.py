"""How one server is set up. `sohmm serve` takes each field from an option or a variable."""

import os
from dataclasses import dataclass, field

from sohmm.service.errors import StartError


@dataclass(frozen=True)
class Options:
    host: str = "127.0.0.1"
    port: int = 8000
    database: str = field(default="sohmm.db", repr=False)  # a URL may hold a password
    token: str | None = field(default=None, repr=False)
    workers: int = 1
    cache_mb: int = 512
    max_streams: int = 100_000
    metrics_streams: int = 1000
    retain_days: float | None = None
    access_log: bool = False


def environment_token() -> str | None:
    """SOHMM_TOKEN, which the server and its client must read alike."""
    token = os.environ.get("SOHMM_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):
        raise StartError("SOHMM_TOKEN must be printable ASCII, since it travels in a header")
    return token or None
