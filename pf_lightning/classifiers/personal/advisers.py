"""The base set and a community, prepared once for as long as neither changes."""

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from pf_lightning.classifiers.context import Context
from pf_lightning.classifiers.personal.lexicon import Lexicon
from pf_lightning.classifiers.personal.others import Naming, Others
from pf_lightning.core.labels import food_key
from pf_lightning.core.tally import Contribution, Tally, point_of
from pf_lightning.core.uncopied import Uncopied
from pf_lightning.data.vocabulary import shipped_food_list

_BASE = ""  # No contributor has this id.


def naming_under(context: Context, lexicon: Lexicon | None, names_the_list: bool) -> Naming:
    """With `names_the_list`, the synonyms of the shipped food list are one food too."""
    if lexicon is not None:
        same_food = lexicon.key if names_the_list else context.same_food
        return Naming(same_food, lambda label: lexicon.index.get(food_key(label), -1), context.closed_list)
    foods = context.vocabulary or shipped_food_list()
    return Naming(context.same_food, lambda label: 0 if foods.find(label, context.aliases) else -1, context.closed_list)


class Advisers(Uncopied):
    """The base set counts as one more contributor, whose labels are public."""

    def __init__(self, context: Context, lexicon: Lexicon | None, names_the_list: bool) -> None:
        self._arguments, self._base = (context, lexicon, names_the_list), {}
        self.base_labels = list(context.base.labels) if context.base else []
        if base := context.base:
            points = np.array(
                [
                    point_of(whole[None] if own is None else own)
                    for whole, own in zip(base.features, base.regions, strict=True)
                ]
            )
            self._base = {_BASE: Contribution(points, [(base.labels[food],) for food in base.foods.tolist()], True)}
        self._prepared: WeakKeyDictionary[Tally, Others] = WeakKeyDictionary()

    def of(self, community: Tally | None) -> Others | None:
        if community is None or not community.foods:
            return self._base_alone
        if (others := self._prepared.get(community)) is None:
            others = self._prepared[community] = Others(community.plus(self._base), naming_under(*self._arguments))
        return others

    @cached_property
    def _base_alone(self) -> Others | None:
        if not self._base:
            return None
        return Others(Tally.of(self._base[_BASE].points.shape[1], self._base), naming_under(*self._arguments))
