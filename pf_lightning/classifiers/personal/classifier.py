"""The classifier itself."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F

from pf_lightning.classifiers.base import Candidates, Classifier, Query, Scores
from pf_lightning.classifiers.context import Context
from pf_lightning.classifiers.personal.background import Background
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
    """Each food's probability of being in the photo, from the person's photos, habits and, if they can be read, names.

    It keeps no state about a person, so threads may share one.

    Args:
        candidates: `seen` names only foods that the person has logged; `known` also those of the vocabulary.
        weights: A file written by `calibrate`; by default the shipped weights that suit the encoder.
    """

    def __init__(self, candidates: Candidates = "seen", weights: str | None = None) -> None:
        super().__init__()
        if candidates not in ("seen", "known"):
            raise InputError(f"candidates must be seen or known, not {candidates!r}")
        self.candidates = candidates
        self.weights = weights
        self._fitted = Weights.load(weights) if weights else Weights.shipped()
        self._lexicon: Lexicon | None = None

    def prepare(self, context: Context) -> None:
        encoder = context.embedder.encoder
        if self.candidates == "known" and not encoder.reads_names:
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
        if self.weights:
            self._check_columns(encoder.dim)

    def foods_known_beforehand(self) -> Sequence[str]:
        return list(self._lexicon.index) if self._lexicon and self.candidates == "known" else ()

    def predict(self, query: Query, memory: Memory) -> Scores:
        lexicon, weights = self._lexicon, self._fitted
        comparison = Comparison(query, memory, lexicon.background if lexicon else None, weights.whole_photos)
        support, evidence = comparison.support, comparison.evidence(query.eaten_at, memory.labels, lexicon)
        logged, unlogged = weights.as_only_food(evidence, len(support.others))
        if trust := min(1.0, (memory.mean_size - 1) / _EXTRA_FOODS_OF_A_MEAL_EATER):
            on_plate = comparison.meal_evidence(logged[: len(support.foods)], memory.labels, lexicon)
            present, new = weights.as_part_of_a_meal(on_plate, len(support.others))
            logged = (1 - trust) * logged + trust * present
            unlogged = unlogged * (1 - trust + trust * new / max(unlogged.sum(), 1e-300))

        labels, values = list(memory.labels), np.zeros(len(logged))
        values[np.append(support.foods, support.others)] = logged
        unknown = min(float(unlogged.sum()), 1.0)
        same_food: Callable[[str], str] = food_key
        if lexicon and evidence.offers and self.candidates == "known":
            in_list_order = np.argsort(evidence.offers.foods)
            labels += lexicon.labels[evidence.offers.foods[in_list_order]].tolist()
            values = np.append(values, evidence.offers.spread(unlogged[:-1])[in_list_order])
            unknown, same_food = float(unlogged[-1]), lexicon.key
        return Scores(
            labels, torch.from_numpy(values).float(), unknown, best_size(values, unknown) if trust else 1, same_food
        )

    def _check_columns(self, dim: int) -> None:
        feature = F.normalize(torch.ones(dim), dim=0)
        try:
            self.predict(Query(feature, feature), Memory.of(feature.expand(2, -1), ["food", "side"], photos=[0, 0]))
        except KeyError as error:
            raise InputError(f"{self.weights}: there is no evidence called {error}; calibrate again") from error
