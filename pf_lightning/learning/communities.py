"""The communities that `calibrate` imagines for a person: helpful ones, useless ones and misleading ones."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from pf_lightning.classifiers import Query
from pf_lightning.classifiers.context import Context
from pf_lightning.classifiers.personal.advisers import naming_under
from pf_lightning.classifiers.personal.lexicon import Lexicon
from pf_lightning.classifiers.personal.others import Others
from pf_lightning.core.labels import food_key
from pf_lightning.core.memory import Memory
from pf_lightning.core.tally import Contribution, Tally, point_of
from pf_lightning.data.community import Likeness
from pf_lightning.learning.streams import Stream

_MOST_PEERS, _FOODS_IN_COMMON = 20, 0.2
_SOME_PEERS, _TINY_RECORDS = (2, 2, 3, 5, 8), (3, 8, 20)
_LOOSE_NAMERS, _LOOSELY_NAMED, _NEAR_NAMES = 0.5, 0.4, 4
_OWN_WORDINGS, _SHARED_WORDING = ("my {}", "{} for lunch"), "homemade {}"

Photos = dict[str, list[tuple[np.ndarray, tuple[str, ...]]]]
"""Each contributor's points, with the keys of their foods."""


@dataclass(frozen=True)
class Company:
    """Other people's records, and the label that the person gives each food, by its key in the diary."""

    others: Others
    labels: dict[str, str]
    weight: float


def companies_for(
    person: Stream,
    everyone: Sequence[Stream],
    likeness: Likeness,
    context: Context,
    lexicon: Lexicon | None,
    chance: random.Random,
) -> Iterator[Company]:
    """None of them holds a picture of the person's."""
    eaten = set(map(food_key, person.foods))
    peers = [one for one in everyone if one is not person]
    alike = [one for one in peers if len(eaten & set(map(food_key, one.foods))) >= _FOODS_IN_COMMON * len(eaten)]
    strangers = [one for one in peers if alike and not any(one is other for other in alike)]
    peers = chance.sample(alike or peers, min(len(alike or peers), _MOST_PEERS))
    foods = sorted(eaten.union(*(map(food_key, one.foods) for one in peers + strangers)))
    true = {food: food for food in foods}
    naming = naming_under(context, lexicon, names_the_list=True)

    def photos(
        count: int = _MOST_PEERS, kept: Callable[[str], bool] = lambda food: True, among: list[Stream] = peers
    ) -> Photos:
        # Simulated people share photos, and real ones do not.
        met, once = set(map(likeness.picture, person.records)), chance.random() < 0.5
        found: Photos = {}
        for number, peer in enumerate(chance.sample(among, min(count, len(among)))):
            for record, features in zip(peer.records, peer.features, strict=True):
                keys, picture = tuple(map(food_key, record.foods)), likeness.picture(record)
                if keys and picture not in met and all(map(kept, keys)):
                    found.setdefault(str(number), []).append((point_of(torch.atleast_2d(features)), keys))
                    met.update([picture] * once)
        return found

    def reworded(wording: str, share: float) -> dict[str, str]:
        return {
            food: wording.format(food, code) if chance.random() < share else food for code, food in enumerate(foods)
        }

    def company(found: Photos, theirs: dict[str, str], own: dict[str, str], weight: float) -> Iterator[Company]:
        public = len(found) == 1 and chance.random() < 0.5
        given = {
            name: Contribution(
                np.array([point for point, _ in rows]), [tuple(theirs[key] for key in k) for _, k in rows], public
            )
            for name, rows in found.items()
        }
        if given:
            yield Company(Others(Tally.of(context.embedder.encoder.dim, given), naming), own, weight)

    def some() -> int:
        return chance.choice([_MOST_PEERS, chance.choice(_SOME_PEERS)])

    yield from company(photos(), true, true, 1.5)
    shared = reworded(chance.choice([_SHARED_WORDING, "{1}"]), chance.choice([0.3, 1.0]))
    if lexicon and chance.random() < _LOOSE_NAMERS:
        shared = reworded(_SHARED_WORDING, 0.2) | _loose_names([person, *peers], lexicon, chance)
    yield from company(photos(some()), shared, shared, 1.5)
    own = reworded(chance.choice([*_OWN_WORDINGS, "{1}"]), chance.choice([0.2, 0.5, 1.0]))
    yield from company(photos(some()), chance.choice([true, reworded(_SHARED_WORDING, 0.5)]), own, 0.6)

    half = set(chance.sample(foods, round(len(foods) * chance.choice([0.2, 0.5]))))
    tiny = {name: rows[: chance.choice(_TINY_RECORDS)] for name, rows in photos(chance.choice([1, 2, 3])).items()}
    foreign = photos(kept=lambda food: food not in eaten)
    poor = chance.choice([photos(chance.choice([1, 2])), photos(some(), half.__contains__), tiny, foreign or tiny])
    yield from company(poor, true, true, 1.0)
    yield from company(photos(some(), among=strangers), true, true, 1.0)

    words, found = chance.choice([true, reworded("{1}", 1.0)]), photos(some())
    if chance.random() < 0.5:
        yield from company(
            found, dict(zip(foods, chance.sample([*words.values()], len(foods)), strict=True)), words, 0.5
        )
    else:
        plates = [keys for rows in found.values() for _, keys in rows]
        at_random = {name: [(point, chance.choice(plates)) for point, _ in rows] for name, rows in found.items()}
        yield from company(at_random, words, words, 0.5)


def _loose_names(people: Sequence[Stream], lexicon: Lexicon, chance: random.Random) -> dict[str, str]:
    """For some foods, a listed name that is not quite the best one, as `spaghetti` is for `spaghetti bolognese`."""
    rows = [
        (Query.of(own).look, food)
        for one in people
        for r, own in zip(one.records, one.features, strict=True)
        for food in r.foods
    ]
    memory = Memory.of([feature for feature, _ in rows], [food for _, food in rows])
    taken, names = set(lexicon.positions(memory.labels).tolist()), {}
    for food, ranking in zip(memory.index, (memory.sums @ lexicon.vectors.T).argsort(descending=True), strict=True):
        free = [place for place in ranking[:_NEAR_NAMES].tolist() if place not in taken]
        if free and chance.random() < _LOOSELY_NAMED:
            taken.add(place := chance.choice(free))
            names[food] = food_key(lexicon.labels[place])
    return names
