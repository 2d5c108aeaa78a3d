"""Bounds on what the engine accepts. Each is above real use and keeps work and memory finite."""

MAX_COLUMNS = 64
MAX_STATES = 64
# Retired states that are still recognised: at most, and at least, since they are let go in batches.
RETIRED, KEPT_RETIRED = 24, 16
MAX_PARTICLES = 65_536
MAX_PARTICLE_NUMBERS = 2**22  # particles times the statistics that each carries
MAX_WORK = 10**9  # values in one call, times particles, times the states that each owns
MAX_LAGGED_SIZE = 192  # columns times (ar_order + 1)
MAX_COUNT = 1e12
ANOMALY_SCORE = 4.0  # one value in ten thousand reaches it by chance
MAX_AR_ORDER = 8
MAX_PERIOD = 2016  # values in a cycle that is counted; one by the clock may hold any number
MAX_CYCLES = 4  # by the clock
MAX_CYCLE_DAYS = 400
MAX_MIN_DURATION = 1000
MAX_HORIZON = 1000
MAX_QUANTILES = 32
MAX_SYMBOLS = 64  # the last is the "other" bucket
MAX_TEXT_LENGTH = 256  # of a symbol, a column's name or a state's name
MAX_SECONDS = 1e11  # times and intervals: up to the year 5138, so milliseconds are caught
MAX_MODES = 3  # of one state
MAX_TAUGHT = 8192  # values of an example that are read
