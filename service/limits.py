"""Bounds on requests. Each is above real use and keeps one request from hurting the others."""

MAX_BODY_BYTES = 16 * 2**20
MAX_SNAPSHOT_BYTES = 128 * 2**20  # a scalar stream's is 0.1 MB, but it grows with columns squared
MAX_JSON_ITEMS = 2_000_000  # a parsed item takes up to 100 bytes, however short its text
MAX_JSON_DEPTH = 16
MAX_BATCH = 250_000
BATCH_BYTES_AT_ONCE = 6 * MAX_BODY_BYTES  # of bodies being worked on; further ones wait
MAX_STREAMS_PER_CALL = 10_000
DEFAULT_PAGE = 1000
MAX_PAGE = 100_000
MAX_PAGE_NUMBERS = 1_000_000  # a page of wide vectors is cut short to hold no more
MAX_DROPPED = 1000  # stretches that one fork leaves out
MAX_EVENT_READERS = 500
MAX_INDEX = 2**53  # the largest that JavaScript reads exactly
STREAM_ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}$"
MAX_TAGS = 64
MAX_TAG_NAME_BYTES = 256
MAX_TAG_VALUE_BYTES = 4096
MAX_SOURCE_NAME_BYTES = 1024  # PostgreSQL cannot index much more
MAX_SOURCE_RECORD_BYTES = 16 * 2**10
