"""The classifier itself."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F

from pf_lightning.classifiers.base import Candidates, Classifier, Query, Scores
from pf_lightning.classifiers.context import Context, KnownFoods
from pf_lightning.classifiers.personal.background import Background
from pf_lightning.classifiers.personal.evidence import Comparison, Evidence
from pf_lightning.classifiers.personal.names import Lexicon
from pf_lightning.classifiers.personal.scoring import Weights
from pf_lightning.classifiers.personal.support import Support
from pf_lightning.core.errors import InputError
from pf_lightning.core.memory import Memory
from pf_lightning.data.vocabulary import shipped_vocabulary
from pf_lightning.files.terminal import note_once


class Personal(Classifier):
    """A probability for each food from the person's photos, their habits and, if the encoder reads them, names.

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
        self.known: KnownFoods | None = None
        self._fitted = Weights.load(weights) if weights else Weights.shipped()
        self._lexicon: Lexicon | None = None

    def prepare(self, context: Context) -> None:
        encoder = context.embedder.encoder
        if self.candidates == "known" and not encoder.reads_names:
            raise InputError(
                f"{encoder.name} cannot read food names, so it cannot name a food that was never logged: "
                "use `candidates: seen`, or an image-text encoder such as pf_lightning.encoders.SiglipEncoder"
            )
        if not self.weights:
            self._fitted = Weights.shipped(encoder)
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
            background = Background(context.embedder, shipped_vocabulary())
            self._lexicon = Lexicon(context, context.vocabulary or background.names, background)
            self.known = self._lexicon.known if self.candidates == "known" else None
        if self.weights:
            self._check_columns(encoder.dim)

    def foods_known_beforehand(self) -> Sequence[str]:
        return self.known.labels if self.known else ()

    def predict(self, query: Query, memory: Memory) -> Scores:
        support, evidence = self._gather(query, memory)
        logits = self._fitted.logits(evidence)
        logged = logits["logged"].double().numpy()
        if len(support.others):
            # Together, the foods off the shortlist are as likely as the least likely one on it.
            shares = 1 / (len(logged) + np.arange(len(support.others)))
            logged = np.append(logged, logged.min() + np.log(shares / shares.sum()))
        offered = logits["offered"].numpy() if evidence.offers else np.empty(0)
        everything = np.concatenate([logged, offered, logits["unknown"].numpy()])
        probabilities = torch.from_numpy(everything).softmax(0).numpy()
        of_logged, of_unlogged = np.split(probabilities, [len(logged)])

        labels, positions = self.known.beside(memory) if self.known else (list(memory.labels), None)
        values = np.zeros(len(labels), dtype=np.float32)
        values[np.append(support.foods, support.others)] = of_logged
        if positions is None or evidence.offers is None:
            return Scores(labels, torch.from_numpy(values), min(float(of_unlogged.sum()), 1.0))
        values[positions.numpy()[evidence.offers.foods]] = evidence.offers.spread(of_unlogged[:-1])
        return Scores(labels, torch.from_numpy(values), float(of_unlogged[-1]))

    def _gather(self, query: Query, memory: Memory) -> tuple[Support, Evidence]:
        comparison = Comparison(query, memory, self._lexicon.background if self._lexicon else None)
        return comparison.support, comparison.evidence(query.eaten_at, memory.labels, self._lexicon)

    def _check_columns(self, dim: int) -> None:
        feature = F.normalize(torch.ones(dim), dim=0)
        _, evidence = self._gather(Query(feature, feature), Memory.of(feature[None], ["food"]))
        for kind, scorer in self._fitted.scorers.items():
            table = evidence.tables[kind]
            if table.rows and (strange := sorted(set(scorer.columns) - set(table.columns))):
                raise InputError(f"{self.weights}: there is no evidence called {strange[0]!r}; calibrate again")
