"""The ways in which `calibrate` imagines that a person might have named their foods, and the food lists at hand."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from pf_lightning.classifiers.context import Context
from pf_lightning.classifiers.personal.background import Background
from pf_lightning.classifiers.personal.lexicon import Lexicon
from pf_lightning.core.labels import food_key
from pf_lightning.data.vocabulary import Food, FoodList, shipped_food_list

_REWORDINGS = ("homemade {}", "my {}", "{} (leftovers)", "{} for lunch")
_SHORT_LISTS = (20, 60, 200)
_MIXTURES = ((0.5, 0.0), (0.5, 0.0), (0.2, 0.2), (0.1, 0.1), (0.0, 1.0))  # Shares of coded and of misleading labels.


@dataclass(frozen=True)
class Scenario:
    """The label that a person gives each food, by the `food_key` of its label in the diary."""

    labels: dict[str, str]
    lexicon: Lexicon | None
    weight: float


def scenarios_for(
    foods: Sequence[str], context: Context, background: Background | None, chance: random.Random
) -> list[Scenario]:
    """Under an encoder that reads no names there is only one."""
    true = {food_key(label): label for label in foods}
    if background is None:
        return [Scenario(true, None, 1.0)]
    shipped = shipped_food_list()
    given = context.vocabulary or shipped
    names = {food_key(label): name for name, label in context.aliases.items()}
    own = [given.main_name(names.get(key, label)) for key, label in true.items()]
    own_keys = set(map(given.key, own))
    others = [name for name in given.main_names if given.key(name) not in own_keys]

    lexicon = partial(lexicon_of, given=given, context=context, background=background)

    def renamed(coded: float, misleading: float) -> dict[str, str]:
        spare = [name for name in chance.sample(background.names, len(background.names)) if food_key(name) not in true]
        labels = {}
        for code, (key, label) in enumerate(true.items()):
            draw = chance.random()
            labels[key] = str(code) if draw < coded else spare.pop() if draw < coded + misleading and spare else label
        return labels

    def some(foods: list[str]) -> list[str]:
        return chance.sample(foods, max(1, round(chance.uniform(0.4, 1.0) * len(foods))))

    usual, wording = Lexicon(context, shipped, background), chance.choice(_REWORDINGS)
    few = chance.sample(others, min(len(others), chance.choice(_SHORT_LISTS)))
    reworded = {key: wording.format(key) for key in true}
    return [
        Scenario(true, usual, 1.5),
        Scenario(true, lexicon(others + own), 0.7),
        Scenario(chance.choice([true, true, reworded]), lexicon(chance.choice([others, others, few]) + some(own)), 0.8),
        Scenario(chance.choice([reworded, renamed(1.0, 0.0)]), usual, 1.0),
        Scenario(renamed(*chance.choice(_MIXTURES)), usual, 0.6),
    ]


def lexicon_of(mains: Sequence[str], given: FoodList, context: Context, background: Background) -> Lexicon:
    """Of just these foods, with the synonyms that they have in `given`."""
    kept = set(map(given.key, mains))
    unlisted = [Food(name) for name in mains if given.find(name) is None]
    return Lexicon(
        context, FoodList((*(one for one in given.entries if given.key(one[0]) in kept), *unlisted)), background
    )
