"""What the order and times of the person's meals say. The fitted weights depend on every constant here."""

from datetime import datetime

import numpy as np

from pf_lightning.classifiers.personal.support import Columns
from pf_lightning.core.memory import Memory, clock

# Older records count only towards a food's share, so that no evidence grows without bound.
HORIZON = 400
# A lift starts from this many imaginary records of ordinary eating; the more, the more evidence it takes to move it.
_CAUTION = {"usual": 8, "hour": 10, "company": 12, "long": 16, "beside": 20}
# The weight that a record keeps for each record after it.
_SHORT_MEMORY, _LONG_MEMORY, _NOVELTY_MEMORY = 0.85, 0.975, 0.97
_MOST_RECORDS, _MOST_FOLLOWINGS, _MOST_TODAY = 64, 16, 2
_TWO_EITHER_SIDE = [1, 1, 0, 1, 1]
_ORDER_SIGNAL_RANGE = (-0.5, 1.5)
_MEAL_HOURS, _SAME_HOUR_SPREAD, _TODAY_HOURS, _LATELY_HOURS = 0.5, 1.5, 8, 72


class _Recent:
    """The latest records' foods, oldest first, and each food's usual share of the person's eating."""

    def __init__(self, memory: Memory) -> None:
        self.foods, self.size = memory.foods[-HORIZON:].numpy(), len(memory.labels)
        self.counts, self.totals = self.count(), memory.counts.numpy()
        older = min(len(memory) - len(self.foods), HORIZON) + 1
        self.share = (self.counts + older * self.totals / len(memory)) / (len(self.foods) + older)
        self.after_last = np.append(False, self.foods[:-1] == self.foods[-1])
        """Whether each record came straight after the food that was logged last."""

    def count(self, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.foods, weights, self.size)

    def lift(self, weights: np.ndarray, caution: str = "usual") -> np.ndarray:
        """Log of how much commoner each food is among the weighted records than among all."""
        return np.log((self.count(weights) / self.share + _CAUTION[caution]) / (weights.sum() + _CAUTION[caution]))


def habit_evidence(memory: Memory, shortlist: np.ndarray, eaten_at: datetime | None) -> Columns:
    if not len(memory):
        return {}
    recent = _Recent(memory)
    columns = _counts(recent, shortlist) | _order(recent) | _times(recent, memory, eaten_at)
    return {name: values[shortlist] if isinstance(values, np.ndarray) else values for name, values in columns.items()}


def novelty_evidence(memory: Memory) -> Columns:
    """How readily the person eats something new."""
    records = min(len(memory), HORIZON)
    since_first = np.array([len(memory) - records[0] for records in memory.records_of[-HORIZON:]])
    eaten_once = int((memory.counts == 1).sum())
    weight_of_all = (1 - _NOVELTY_MEMORY**records) / (1 - _NOVELTY_MEMORY)
    return {
        "counts.history": np.log1p(records),
        "counts.little_history": 1 / (1 + records),
        "counts.eaten_once": np.log(max((eaten_once + 0.5) / (len(memory) + 1), 1 / HORIZON)),
        "counts.new_lately": np.log(((_NOVELTY_MEMORY**since_first).sum() + 0.5) / (weight_of_all + 1)),
    }


def _counts(recent: _Recent, shortlist: np.ndarray) -> Columns:
    return {
        "counts.share": np.log(recent.share / recent.share[shortlist].sum()),
        "counts.rarity": 1 / recent.totals,
        "counts.total": np.log(np.minimum(recent.totals, _MOST_RECORDS)),
    }


def _order(recent: _Recent) -> Columns:
    """What follows the last one or two foods, and what has been eaten lately."""
    foods, ages = recent.foods, np.arange(len(recent.foods))[::-1]
    records_since = np.full(recent.size, HORIZON)
    np.minimum.at(records_since, foods, ages)
    after_last_two = recent.after_last & np.append([False, False], foods[:-2] == foods[-2:][0])[: len(foods)]
    beside_last = np.convolve(np.append(foods[:-1] == foods[-1], False), _TWO_EITHER_SIDE)[2:-2]
    follows, (signal, repeating) = recent.lift(recent.after_last), _beyond_chance(recent)
    return {
        "order.follows": follows,
        "order.follows_trusted": follows * signal,
        "order.followed": np.log1p(np.minimum(recent.count(recent.after_last), _MOST_FOLLOWINGS)),
        "order.follows_pair": recent.lift(after_last_two),
        "order.beside": recent.lift(beside_last, "beside"),
        "order.last": records_since == 0,
        "order.last_trusted": (records_since == 0) * repeating,
        "order.since": np.log1p(records_since),
        "order.short": recent.lift(_SHORT_MEMORY**ages),
        "order.long": recent.lift(_LONG_MEMORY**ages, "long"),
        "order.signal": signal,
    }


def _beyond_chance(recent: _Recent) -> tuple[float, float]:
    """Logs of how much more often than in a random order a succession comes twice, and a food follows itself."""
    foods, caution = recent.foods, _CAUTION["usual"]
    by_chance = (recent.counts * (recent.counts - 1)).sum() / len(foods)
    _, successions = np.unique(foods[:-1] * recent.size + foods[1:], return_counts=True)
    signal = np.log(((successions * (successions - 1)).sum() + caution) / (by_chance**2 + caution))
    repeating = np.log(((foods[1:] == foods[:-1]).sum() + 2) / (by_chance + 2))
    return float(np.clip(signal, *_ORDER_SIGNAL_RANGE)), float(repeating)


def _times(recent: _Recent, memory: Memory, eaten_at: datetime | None) -> Columns:
    """What is eaten at this hour, and with the foods already logged at this meal."""
    instant, hour = clock(eaten_at)
    instants = memory.instants[-HORIZON:].numpy()
    # A record with no time is infinitely far away, and so is every record from a photo with none.
    hours_ago = np.fmin(np.abs(instant - instants), np.inf)
    timed, this_meal = np.isfinite(hours_ago), hours_ago <= _MEAL_HOURS
    apart_on_the_clock = np.fmin(np.abs((memory.hours[-HORIZON:].numpy() - hour + 12) % 24 - 12), 12)
    same_hour = np.exp(-0.5 * (apart_on_the_clock / _SAME_HOUR_SPREAD) ** 2) * (timed & ~this_meal)
    meals = np.append(0, ~(np.abs(np.diff(instants)) <= _MEAL_HOURS)).cumsum()
    place_in_meal = np.arange(len(meals)) - np.searchsorted(meals, meals)
    on_the_table = recent.count(this_meal) > 0
    in_alike_meals = np.bincount(meals, on_the_table[recent.foods])[meals] * ~(this_meal | on_the_table[recent.foods])
    return {
        "time.hour": recent.lift(same_hour, "hour"),
        "time.hour_lately": recent.lift(same_hour * np.exp(-hours_ago / _LATELY_HOURS)),
        "time.place_in_meal": recent.lift(same_hour * (place_in_meal == this_meal.sum())),
        "time.this_meal": on_the_table,
        "time.goes_with_meal": recent.lift(in_alike_meals, "company"),
        "time.today": np.minimum(recent.count(~this_meal * np.exp(-hours_ago / _TODAY_HOURS)), _MOST_TODAY),
        "time.follows_in_meal": recent.lift(recent.after_last) * this_meal[-1],
        "time.known": float(timed.mean()),
        "time.mid_meal": float(this_meal[-1]),
    }
