"""Made-up metrics that follow the clock."""

import numpy as np

DAY = 86_400
MONDAY = 1_802_044_800  # 8 February 2027


def clock(days, seconds, start=MONDAY):
    return start + np.arange(0.0, days * DAY, seconds)


def wave(times):
    """Highest at 15:00."""
    return np.cos(2 * np.pi * (times % DAY / DAY - 15 / 24))


def changes(batch, start, end=np.inf):
    kinds = ("state_born", "state_changed")
    return [event.t for event in batch.events if event.type in kinds and start <= event.t < end]
