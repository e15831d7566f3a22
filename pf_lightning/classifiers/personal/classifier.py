"""The classifier itself."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F

from pf_lightning.classifiers.base import Candidates, Classifier, Query, Scores
from pf_lightning.classifiers.context import Context
from pf_lightning.classifiers.personal.advice import Advice
from pf_lightning.classifiers.personal.advisers import Advisers
from pf_lightning.classifiers.personal.background import Background
from pf_lightning.classifiers.personal.chances import Chances, Revision, as_a_meal, as_only_food
from pf_lightning.classifiers.personal.evidence import Comparison
from pf_lightning.classifiers.personal.lexicon import Lexicon
from pf_lightning.classifiers.personal.meals import best_size
from pf_lightning.classifiers.personal.scoring import Weights
from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.core.memory import Memory
from pf_lightning.data.vocabulary import common_names, shipped_food_list
from pf_lightning.files.terminal import note_once

# From this many extra foods a photo, foods no longer compete at all. Below it the two answers are blended.
_EXTRA_FOODS_OF_A_MEAL_EATER = 0.15


class Personal(Classifier):
    """Each food's probability of being in the photo, from the person's photos and habits, names, and other people.

    It keeps no state about a person, so threads may share one.

    Args:
        candidates: `seen` names only foods that the person has logged; `known` also those of the vocabulary. With a
            base set or a community, either also names their foods.
        weights: A file written by `calibrate`; by default the shipped weights that suit the encoder.
    """

    reads_community = True

    def __init__(self, candidates: Candidates = "seen", weights: str | None = None) -> None:
        super().__init__()
        if candidates not in ("seen", "known"):
            raise InputError(f"candidates must be seen or known, not {candidates!r}")
        self.candidates = candidates
        self.weights = weights
        self._names_the_list = candidates == "known"
        self._fitted = Weights.load(weights) if weights else Weights.shipped()
        self._lexicon: Lexicon | None = None
        self._advisers: Advisers | None = None

    def prepare(self, context: Context) -> None:
        encoder = context.embedder.encoder
        if self._names_the_list and not encoder.reads_names:
            raise InputError(
                f"{encoder.name} cannot read food names, so it cannot name a food that was never logged: "
                "use `candidates: seen`, or an image-text encoder such as pf_lightning.encoders.SiglipEncoder"
            )
        shipped = Weights.shipped(encoder)
        self._fitted = self._fitted.completed_by(shipped) if self.weights else shipped
        if self._fitted.reads_names != encoder.reads_names:
            raise InputError(
                f"{self.weights} was fitted under {self._fitted.encoder}, and only one of that and {encoder.name} "
                "reads food names: run `calibrate` with this encoder"
            )
        if self.weights and self._fitted.encoder != encoder.name:
            note_once(
                f"{self.weights} was fitted under {self._fitted.encoder}, so its probabilities may be off under "
                f"{encoder.name}: run `calibrate` with this encoder"
            )
        if encoder.reads_names:
            background = Background(context.embedder, common_names())
            self._lexicon = Lexicon(context, context.vocabulary or shipped_food_list(), background)
        self._advisers = Advisers(context, self._lexicon, self._names_the_list)
        self.candidates = "known" if self._names_the_list or context.base else "seen"
        if self.weights:
            self._check_columns(encoder.dim)

    def foods_known_beforehand(self) -> Sequence[str]:
        listed = list(self._lexicon.index) if self._lexicon and self._names_the_list else []
        return listed + (self._advisers.base_labels if self._advisers else [])

    def predict(self, query: Query, memory: Memory) -> Scores:
        lexicon, weights = self._lexicon, self._fitted
        comparison = Comparison(query, memory, lexicon.background if lexicon else None, weights.whole_photos)
        support, others = comparison.support, self._advisers and self._advisers.of(query.community)
        advice = Advice(others, query, memory, support, memory.labels) if others else None

        def revised(own: Chances, meal: bool) -> Chances:
            return Revision(own, advice, meal).chances(weights) if advice else own

        size = others.mean_size if others and not len(memory) else memory.mean_size
        meal_share = min(1.0, (size - 1) / _EXTRA_FOODS_OF_A_MEAL_EATER)
        chances = revised(alone := as_only_food(weights, comparison, memory.labels, lexicon), meal=False)
        if meal_share:
            meal = revised(as_a_meal(weights, comparison, memory.labels, lexicon, alone), meal=True)
            chances = chances.towards(meal, meal_share)

        logged = np.zeros(len(memory.labels))
        logged[np.append(support.foods, support.others)] = chances.logged
        names, offered = self._new_foods(memory.labels, advice)
        values = np.append(logged, chances.new[offered])
        unknown = min(float(chances.unknown + chances.new[~offered].sum()), 1.0)
        labels = memory.labels + names[offered].tolist()
        size = best_size(values, unknown) if meal_share and labels else 1
        same_food = lexicon.key if lexicon and self._names_the_list else food_key
        return Scores(labels, torch.from_numpy(values).float(), unknown, size, same_food)

    def _new_foods(self, logged: Sequence[str], advice: Advice | None) -> tuple[np.ndarray, np.ndarray]:
        """The label of each of `Chances.new`, and whether it is a candidate."""
        names = self._lexicon.labels if self._lexicon else np.empty(0, object)
        offered = np.full(len(names), self._names_the_list)
        if self._lexicon:
            elsewhere = np.append(self._lexicon.positions(logged), advice.others.listed[advice.new] if advice else -1)
            offered[elsewhere[elsewhere >= 0]] = False
        if advice is None:
            return names, offered
        return np.append(names, advice.others.labels), np.append(offered, advice.new)

    def _check_columns(self, dim: int) -> None:
        feature = F.normalize(torch.ones(dim), dim=0)
        try:
            self.predict(Query(feature, feature), Memory.of(feature.expand(2, -1), ["food", "side"], photos=[0, 0]))
        except KeyError as error:
            raise InputError(f"{self.weights}: there is no evidence called {error}; calibrate again") from error
