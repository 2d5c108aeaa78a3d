import numpy as np
ANCHOR, POWER, TEMPER, WIDE, SWITCH, ENTRY, LEAST = 1.0, 0.5, 8.0, 0.25, 0.0, 4.0, 0.045
def knobs():
    return np.array([ANCHOR, POWER, TEMPER, WIDE, SWITCH, ENTRY, LEAST], float)
