"""Streaming ClaSS at its defaults, in claspy's own environment.

Reads floats from standard input, and prints the CPU seconds and the number of changes found.
"""

import json
import sys
import time

import numpy as np
from claspy.streaming.segmentation import StreamingClaSPSegmentation


def changes(values: np.ndarray, **settings: int) -> int:
    detector = StreamingClaSPSegmentation(log_cps=True, **settings)
    for value in values.tolist():
        detector.update(value)
    return len(detector.change_points)


if __name__ == "__main__":
    series = np.frombuffer(sys.stdin.buffer.read())
    changes(series[1000:3000], n_timepoints=1500)  # compiles, across the first change
    began = time.process_time()
    found = changes(series)
    print(json.dumps([time.process_time() - began, found]))
