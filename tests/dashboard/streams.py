"""Streams with regimes so clear that any tuning of the engine finds them."""

from uuid import uuid4

import numpy as np


def levels(*means, stay=200):
    return np.repeat(means, stay) + np.random.default_rng(0).normal(size=stay * len(means))


def post(server, values, stream=None, **settings):
    """Post to `stream`, or to a new one with these settings. Return its id."""
    if stream is None:
        stream = uuid4().hex
        server.http.put(f"/v1/streams/{stream}", json=settings).raise_for_status()
    values = values.tolist() if isinstance(values, np.ndarray) else values
    if values:
        path = f"/v1/streams/{stream}/observations"
        server.http.post(path, json={"values": values}).raise_for_status()
    return stream
