"""How one server is set up. `sohmm serve` has an option and a variable for each field."""

from dataclasses import dataclass, field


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
