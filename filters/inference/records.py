"""The filter's numbers, in records that each have one owner. Times count values learned from."""

from sohmm.filters.numerics.structs import Record, record

# Why a run stopped, least urgent first.
FINISHED, SCAN, DUE, NOVELTY, CANDIDATE = range(5)
# Nats that the values since a change must hold for it, so that faint flicker is not announced.
CONVINCING = 12.0


@record
class Rules(Record):
    """What the settings fix."""

    seed: int
    logged: int  # whether the values are logarithms of those sent
    shared_budget: int  # the most particles that own nothing
    owner_budget: int  # the most that own something
    support: int  # values that a candidate needs before it is put to EM
    hold: int  # values that a change must last to be announced
    convincing: float  # and the nats that they must hold for it


@record
class Progress(Record):
    """Where the filter stands."""

    side: int  # which half of the cloud's arrays is current
    size: int  # of the cloud
    observed: int
    reason: int  # why the run stopped


@record
class Plan(Record):
    """What the learner asks of the filter."""

    warming: int
    learning: int
    birth: float  # the chance a step of an unseen state
    tick: float  # a typical gap
    due: int  # when the next review falls
    scan: int  # and the next scan
    turned: int  # when the latest return that a scan found began
    patience: float  # values that an alarm must have lasted to call a scan


@record
class Alarms(Record):
    """Two CUSUMs, of too much and of too little surprise."""

    excess: float
    lack: float
    excess_since: int  # when each was last zero
    lack_since: int
    length: int  # of a run of odd values that is worth a look, or 0
    calm_until: int  # before which an alarm calls no scan

    def clear(self, observed: int) -> None:
        self.excess = self.lack = self.length = 0
        self.excess_since = self.lack_since = observed


@record
class Published(Record):
    """What users have been told."""

    count: int
    room: int  # whether another label may be issued
    announced: int  # the label of the latest state_changed
    told: float  # nats for the latest label over that one
    leader: int  # the latest label, with when its run began and its length
    leader_onset: int
    leader_time: float
    leader_run: int
    eventful: int  # whether any result since this was cleared makes an event


@record
class Scores(Record):
    """Sums over the values that were predicted, and how many had an anomaly score above 1, 2, 3."""

    log_evidence: float
    scored: int
    above_1: int
    above_2: int
    above_3: int
