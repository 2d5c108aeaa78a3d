"""How one server is set up. `sohmm serve` takes each field from an option or a variable."""

import os
from base64 import b64decode
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from sohmm.service.errors import StartError

KINDS_OF_NEWS = ("novel", "drift", "anomaly")


@dataclass(frozen=True)
class Options:
    host: str = "127.0.0.1"
    port: int = 8000
    database: str = field(default="sohmm.db", repr=False)  # a URL may hold a password
    token: str | None = field(default=None, repr=False)
    workers: int = 1
    batch_processes: int | None = None
    cache_mb: int = 1024  # holds 10,000 scalar streams once they are shed
    max_streams: int = 100_000
    metrics_streams: int = 1000
    retain_days: float | None = None
    access_log: bool = False
    defaults: str | None = None
    public_url: str | None = None
    notify: tuple[str, ...] = KINDS_OF_NEWS
    notify_after: int = 50
    notify_wait: float = 20.0  # over a usual scrape, so that one change is one message
    webhook_url: str | None = field(default=None, repr=False)
    webhook_secret: str | None = field(default=None, repr=False)
    alertmanager_url: str | None = field(default=None, repr=False)


def environment_token() -> str | None:
    """SOHMM_TOKEN, which the server and its client must read alike."""
    token = os.environ.get("SOHMM_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):
        raise StartError("SOHMM_TOKEN must be printable ASCII, since it travels in a header")
    return token or None


def environment_url(variable: str) -> str | None:
    """The message leaves the value out, since such a URL is often a secret."""
    url = os.environ.get(variable, "").strip()
    if url and not is_url(url):
        raise StartError(f"{variable} must look like https://HOST/PATH")
    return url or None


def is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        is_whole = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return is_whole and text.isprintable()


def webhook_key(secret: str | None) -> bytes | None:
    """Standard Webhooks spells a key in base64 after `whsec_`. Any other text is the key itself."""
    if secret is None or not secret.startswith("whsec_"):
        return secret.encode() if secret else None
    encoded = secret.removeprefix("whsec_")
    try:
        key = b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if not key:
        raise StartError("SOHMM_WEBHOOK_SECRET must have base64 after whsec_")
    return key
