import numpy as np

ANCHOR, POWER, TEMPER, WIDE, SWITCH, ENTRY, LEAST = 1.0, 0.35, 8.0, 0.25, 0.0, 7.0, 0.045
SHARE = 1.0


def knobs(d):
    return np.array([ANCHOR, POWER, TEMPER, WIDE, SWITCH, ENTRY / d**SHARE, LEAST], float)
