"""The contract of a pair sampler."""

import copy
from numbers import Integral

from pf_lightning.conformance import probes
from pf_lightning.conformance.findings import Findings
from pf_lightning.core.seeding import seeded
from pf_lightning.ssl import History, Sampler

_RECORDS = 40
_COUNTS = (2, 5, 32)


def check_sampler(sampler: Sampler) -> None:
    """Raise a `ConformanceError` that lists everything wrong with `sampler`, which is left as it is."""
    found = Findings(sampler, Sampler)
    used, history, most = copy.deepcopy(sampler), History(), 0
    for label in probes.meals(_RECORDS):
        history.add(label)
        for count in _COUNTS:
            with found.trying(f"when asked for {count} pairs from a history of {len(history)}"):
                most = max(most, _check_draw(found, used, copy.deepcopy(sampler), history, count))
    if not found.problems:
        found.require(most >= 2, "it never gives two pairs, the fewest for an update, so nothing would be learnt")
    found.conclude()


def _check_draw(found: Findings, used: Sampler, fresh: Sampler, history: History, count: int) -> int:
    draws = []
    for sampler in (used, fresh):
        given = copy.deepcopy(history)
        with seeded(len(history), count):
            draws.append([(first, second) for first, second in sampler.pairs(given, count)])
        found.require(probes.same(vars(given), vars(history)), "`pairs` changes the history: work on a copy")
    pairs = draws[0]
    positions = [position for pair in pairs for position in pair]
    found.require(len(pairs) <= count, "it gives more than `count` pairs")
    found.require(
        all(isinstance(position, Integral) for position in positions),
        "positions must be plain integers: call `.tolist()` on a tensor",
    )
    found.require(
        all(0 <= position < len(history) for position in positions),
        "a position is out of range: each must be from 0 to len(history) - 1",
    )
    found.require(
        pairs == draws[1],
        "the same seed and history give other pairs: draw from torch's global generator, not from `random` or NumPy, "
        "and keep no state between calls",
    )
    return len(pairs)
