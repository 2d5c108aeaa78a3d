"""Which departures are worth telling of, given the stream's own past."""
