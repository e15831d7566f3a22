"""The modified Markov chain that grows short patterns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pf_lightning.core.errors import InputError
from pf_lightning.files.terminal import listed
from pf_lightning.simulation.settings import Settings
from pf_lightning.simulation.short_patterns import Patterns


class Shortage(InputError):
    """The photos cannot fill the patterns without showing one to a person twice."""


@dataclass(frozen=True)
class Growth:
    """Grown patterns, each of which starts with its short one.

    Attributes:
        diverted: For each food, the records that went to another because the person had had all its photos.
    """

    short: Patterns
    patterns: Patterns
    new_food_rate: float
    diverted: Counter[str]

    @property
    def diverted_share(self) -> float:
        return self.diverted.total() / sum(map(len, self.patterns.values()))

    def most_eaten(self) -> Counter[str]:
        """The most records that any one person has of each food."""
        most: Counter[str] = Counter()
        for pattern in self.patterns.values():
            most |= Counter(pattern)
        return most


def grow(short: Patterns, supply: Mapping[str, int], settings: Settings) -> Growth:
    """Extend every short pattern to `settings.records`, with no food more often than `supply` has photos of it."""
    _require_photos(short, supply, settings)
    dice = {
        person: settings.generator("new foods", person).random(settings.records - len(start))
        for person, start in short.items()
    }
    # The dice are cast first, so the rate that gives the wanted number of new foods is one of their quantiles.
    wanted = round(settings.mean_foods * len(short)) - sum(len(set(start)) for start in short.values())
    throws = np.sort(np.concatenate([*dice.values(), [1.0]]))
    rate = float(throws[min(wanted, len(throws) - 1)]) if wanted > 0 else 0.0
    diverted: Counter[str] = Counter()
    patterns = {
        person: _extend(start, dice[person] < rate, supply, settings, settings.generator("chain", person), diverted)
        for person, start in short.items()
    }
    return Growth(short, patterns, rate, diverted)


def plain_chain(short: Sequence[str], steps: int, rng: np.random.Generator) -> list[str]:
    """`steps` further foods from the short pattern's transition counts alone."""
    followers: dict[str, list[str]] = {}
    for food, following in _transitions(short):
        followers.setdefault(food, []).append(following)
    pattern = [short[-1]]
    for throw in rng.random(steps):
        options = followers[pattern[-1]]
        pattern.append(options[int(throw * len(options))])
    return pattern[1:]


def name_classes(foods: Sequence[str], supply: Mapping[str, int]) -> str:
    return listed(f"{food} ({supply.get(food, 0)} photos)" for food in foods)


def _transitions(short: Sequence[str]) -> list[tuple[str, str]]:
    """The last food leads back to the first, so that every food has a follower."""
    return list(zip(short, [*short[1:], short[0]], strict=True))


def _require_photos(short: Patterns, supply: Mapping[str, int], settings: Settings) -> None:
    if (total := sum(supply.values())) < settings.records:
        raise Shortage(
            f"{settings.records} records a person need as many different photos, and there are {total}. "
            f"The shortest classes: {name_classes(sorted(supply, key=supply.__getitem__), supply)}"
        )
    if len(supply) < settings.mean_foods:
        raise Shortage(f"mean_foods is {settings.mean_foods:g}, and only {len(supply)} classes have photos")
    for person, start in short.items():
        for food, count in Counter(start).items():
            if count > supply.get(food, 0):
                raise Shortage(
                    f"class {name_classes([food], supply)} is short: {person}'s short pattern has it {count} times"
                )


def _extend(
    short: Sequence[str],
    wants_new: np.ndarray,
    supply: Mapping[str, int],
    settings: Settings,
    rng: np.random.Generator,
    diverted: Counter[str],
) -> list[str]:
    foods, photos = list(supply), np.array(list(supply.values()))
    number = {food: index for index, food in enumerate(foods)}
    transitions = np.zeros((len(foods), len(foods)))
    for food, following in _transitions(short):
        transitions[number[food], number[following]] += 1
    pattern = [number[food] for food in short]
    eaten = np.bincount(pattern, minlength=len(foods))
    for new in wants_new:
        untried = eaten == 0
        habit = transitions[pattern[-1]] + settings.smoothing * eaten / len(pattern)
        habit[pattern[-2:]] *= settings.loop_damping
        choice = _draw(untried if new and untried.any() else habit, rng)
        if eaten[choice] == photos[choice]:
            diverted[foods[choice]] += 1
            possible = habit * (eaten < photos)
            choice = _draw(possible if possible.any() else untried, rng)
        eaten[choice] += 1
        pattern.append(choice)
    return [foods[index] for index in pattern]


def _draw(weights: np.ndarray, rng: np.random.Generator) -> int:
    cumulative = weights.cumsum()
    return int(cumulative.searchsorted(rng.random() * cumulative[-1], side="right"))
