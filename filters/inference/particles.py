"""What both filters do with a particle's children: list them, weigh them and keep them."""

import math

from sohmm.filters.arrays import Floats, Records
from sohmm.filters.emissions import counts, family
from sohmm.filters.emissions.layout import COUNTS, Densities
from sohmm.filters.inference.layout import Live
from sohmm.filters.inference.owned import absorb
from sohmm.filters.numerics.compiled import inlined


@inlined
def set_child(children: Records, index: int, weight: float, parent: int, state: int) -> None:
    child = children[index]
    child["weight"], child["parent"], child["state"], child["term"] = weight, parent, state, -1


@inlined
def set_term(live: Live, index: int, densities: Densities, slot: int, precision: Floats) -> None:
    work = live.work
    # The slices tell the compiler that loops over rows are no loops.
    distance, out = work.one_row[0, :1], work.one_row[1, :1]
    family.log_densities(
        live.space, densities, slot, precision, work.row, work.scratch, distance, out
    )
    term = work.terms[index]
    term["log_density"], term["dof"] = out[0], densities.dof[slot]
    term["log_peak"] = densities.log_peak[slot]
    term["scale"] = densities.scale[slot, 0]
    term["offset"] = work.scratch.columns[0, 0] * term["scale"]
    is_moved = False
    if live.space.family == COUNTS:
        count, mean = counts.beside_mean(densities, slot, work.row, 0, 0)
        term["scale"] = math.sqrt(mean * (1 + mean * densities.scale[slot, 0]))
        term["offset"] = count - mean
        is_moved = mean != densities.location[slot, 0] or len(work.row.exposure) > 1
    if work.row.partial[0] or is_moved:
        peak = family.partial_peak(live.space, densities, slot, work.row, distance[0], out[0])
        term["log_peak"], term["dof"] = peak


@inlined
def replace_particles(live: Live, shared: int, owners: int, observed: bool) -> None:
    """Make the surviving children the particles, on the cloud's other side."""
    cloud, work, states = live.cloud, live.work, len(live.rates)
    old, new = live.progress.side, 1 - live.progress.side
    size, total = 0, 0.0
    for i in range(shared + owners):
        child = work.shared_children[i] if i < shared else work.owner_children[i - shared]
        parent, particle = child["parent"], cloud.particles[new, size]
        if i >= shared and parent < 0 and not observed:
            continue  # A candidate needs a value to start from.
        particle["weight"], particle["state"] = child["weight"], child["state"]
        particle["age"] = cloud.particles[old, parent]["age"] + 1 if parent >= 0 else 1
        particle["owned"] = 0
        if i >= shared:
            own = child["state"] - states
            inherited = cloud.particles[old, parent]["owned"] if parent >= 0 else 0
            particle["owned"] = max(inherited, own + 1)
            _inherit(live, parent, size, inherited)
            if child["term"] >= 0:
                absorb(live, new, size, own)
        total += child["weight"]
        size += 1
    for i in range(size):
        cloud.particles[new, i]["weight"] /= total
    live.progress.side, live.progress.size = new, size


@inlined
def _inherit(live: Live, parent: int, heir: int, inherited: int) -> None:
    """Copy a parent's owned states, and clear room for the next two that may follow them."""
    cloud, old = live.cloud, live.progress.side
    new, room = 1 - old, min(inherited + 2, cloud.count.shape[2])
    for own in range(room):
        keep = own < inherited
        cloud.count[new, heir, own] = cloud.count[old, parent, own] if keep else 0.0
        for j in range(cloud.mean.shape[3]):
            cloud.mean[new, heir, own, j] = cloud.mean[old, parent, own, j] if keep else 0.0
        for j in range(cloud.squares.shape[3]):
            cloud.squares[new, heir, own, j] = cloud.squares[old, parent, own, j] if keep else 0.0
        for to in range(min(room, cloud.moves.shape[2])):
            known = keep and to < inherited
            cloud.moves[new, heir, own, to] = cloud.moves[old, parent, own, to] if known else 0.0
