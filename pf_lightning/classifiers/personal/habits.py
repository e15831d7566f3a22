"""What the order and times of the person's meals say."""

from datetime import datetime

import numpy as np

from pf_lightning.classifiers.personal.support import Columns
from pf_lightning.memory import Memory, clock

# Older records count only towards a food's share, so that no evidence grows without bound.
HORIZON = 400
_MEAL_HOURS = 0.5


def habit_evidence(memory: Memory, shortlist: np.ndarray, eaten_at: datetime | None) -> Columns:
    if not len(memory):
        return {}
    foods = memory.foods[-HORIZON:].numpy()
    size = len(memory.labels)
    totals = memory.counts.numpy()
    recent = np.bincount(foods, minlength=size)
    older = min(len(memory) - len(foods), HORIZON) + 1
    share = (recent + older * totals / len(memory)) / (len(foods) + older)
    ages = np.arange(len(foods))[::-1]
    since = np.full(size, HORIZON)
    np.minimum.at(since, foods, ages)

    def lift(weights: np.ndarray, caution: float) -> np.ndarray:
        """Log of how much commoner each food is among the weighted records than among all."""
        return np.log((np.bincount(foods, weights, size) / share + caution) / (weights.sum() + caution))

    after_last = np.append(False, foods[:-1] == foods[-1])
    after_pair = after_last & np.append([False, False], foods[:-2] == foods[-2:][0])[: len(foods)]
    near_last = np.convolve(np.append(foods[:-1] == foods[-1], False), [1, 1, 0, 1, 1])[2:-2]
    order = _order_signal(foods, recent, size)
    follows = lift(after_last, 8)
    repeats = np.log(((foods[1:] == foods[:-1]).sum() + 2) / ((recent * (recent - 1)).sum() / len(foods) + 2))
    columns = {
        "counts.share": np.log(share / share[shortlist].sum()),
        "counts.rarity": 1 / totals,
        "counts.total": np.log(np.minimum(totals, 64)),
        "order.follows": follows,
        "order.follows_trusted": follows * order,
        "order.followed": np.log1p(np.minimum(np.bincount(foods, after_last, size), 16)),
        "order.follows_pair": lift(after_pair, 8),
        "order.beside": lift(near_last, 20),
        "order.last": since == 0,
        "order.last_trusted": (since == 0) * repeats,
        "order.since": np.log1p(since),
        "order.short": lift(0.85**ages, 8),
        "order.long": lift(0.975**ages, 16),
    }
    instant, hour = clock(eaten_at)
    instants = memory.instants[-HORIZON:].numpy()
    # A record with no time is infinitely far away, and so is every record from a photo with none.
    elapsed = np.fmin(np.abs(instant - instants), np.inf)
    timed, this_meal = np.isfinite(elapsed), elapsed <= _MEAL_HOURS
    apart = np.fmin(np.abs((memory.hours[-HORIZON:].numpy() - hour + 12) % 24 - 12), 12)
    same_hour = np.exp(-0.5 * (apart / 1.5) ** 2) * (timed & ~this_meal)
    meals = np.append(0, ~(np.abs(np.diff(instants)) <= _MEAL_HOURS)).cumsum()
    place = np.arange(len(meals)) - np.searchsorted(meals, meals)
    in_this_meal = np.bincount(foods, this_meal, size) > 0
    alike_meals = np.bincount(meals, in_this_meal[foods])[meals] * ~(this_meal | in_this_meal[foods])
    columns |= {
        "time.hour": lift(same_hour, 10),
        "time.hour_lately": lift(same_hour * np.exp(-elapsed / 72), 8),
        "time.place_in_meal": lift(same_hour * (place == this_meal.sum()), 8),
        "time.this_meal": in_this_meal,
        "time.goes_with_meal": lift(alike_meals, 12),
        "time.today": np.minimum(np.bincount(foods, ~this_meal * np.exp(-elapsed / 8), size), 2),
        "time.follows_in_meal": follows * this_meal[-1],
    }
    shared: Columns = {"order.signal": order, "time.known": float(timed.mean()), "time.mid_meal": float(this_meal[-1])}
    return {name: values[shortlist] for name, values in columns.items()} | shared


def novelty_evidence(memory: Memory) -> Columns:
    """How readily the person eats something new."""
    records = min(len(memory), HORIZON)
    firsts = np.array([len(memory) - records[0] for records in memory.records_of[-HORIZON:]])
    once = int((memory.counts == 1).sum())
    return {
        "counts.history": np.log1p(records),
        "counts.little_history": 1 / (1 + records),
        "counts.eaten_once": np.log(max((once + 0.5) / (len(memory) + 1), 1 / HORIZON)),
        "counts.new_lately": np.log(((0.97**firsts).sum() + 0.5) / ((1 - 0.97**records) / 0.03 + 1)),
    }


def _order_signal(foods: np.ndarray, counts: np.ndarray, size: int) -> float:
    """Log of how much more often one food follows another twice than it would in a random order."""
    _, pairs = np.unique(foods[:-1] * size + foods[1:], return_counts=True)
    by_chance = ((counts * (counts - 1)).sum() / len(foods)) ** 2
    return float(np.clip(np.log(((pairs * (pairs - 1)).sum() + 8) / (by_chance + 8)), -0.5, 1.5))
