"""The fitted weights that turn evidence into log odds, and their file."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from pydantic import FiniteFloat
from scipy.special import expit, softmax
from torch import Tensor

from pf_lightning.classifiers.personal.evidence import Evidence
from pf_lightning.core.uncopied import Uncopied
from pf_lightning.encoders import Encoder
from pf_lightning.files.atomic import write_file
from pf_lightning.files.formats import Format

MEAL_KINDS = ("present", "new")
SHIPPED = Path(__file__).with_name("weights")


@dataclass(frozen=True)
class Scorer:
    """A linear term plus one small hidden layer, the same for every candidate of a kind.

    Attributes:
        columns: The evidence that it reads.
        weight: (columns, 1 + hidden); the first output is the linear term.
        bias: (1 + hidden,).
        output: (hidden,).
    """

    columns: list[str]
    weight: Tensor
    bias: Tensor
    output: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        units = torch.addmm(self.bias, rows, self.weight)
        return units[:, 0] + units[:, 1:].tanh() @ self.output


@dataclass(frozen=True)
class Weights(Uncopied):
    """The scorers, by the name of the table that each reads.

    Attributes:
        encoder: The name of the one that they were fitted under.
        whole_photos: They were fitted without the regions of photos.
    """

    encoder: str
    scorers: dict[str, Scorer]
    whole_photos: bool = False

    @property
    def reads_names(self) -> bool:
        return "offered" in self.scorers

    def completed_by(self, other: "Weights") -> "Weights":
        """With the other's scorers of meals, if these were fitted on none."""
        return replace(self, scorers={kind: other.scorers[kind] for kind in MEAL_KINDS} | self.scorers)

    def logits(self, evidence: Evidence) -> dict[str, np.ndarray]:
        return {
            kind: self.scorers[kind](torch.from_numpy(table.matrix(self.scorers[kind].columns))).double().numpy()
            for kind, table in evidence.tables.items()
        }

    def as_only_food(self, evidence: Evidence, others: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities that sum to 1: of the shortlist and the `others`, then of the offers and the unknown food."""
        logged, *unlogged = self.logits(evidence).values()
        logged = _with_others(logged, others)
        probabilities = softmax(np.concatenate([logged, *unlogged]))
        return probabilities[: len(logged)], probabilities[len(logged) :]

    def as_part_of_a_meal(self, evidence: Evidence, others: int = 0) -> tuple[np.ndarray, float]:
        """The probability of each food of the shortlist and the `others`, and that of any food that is not logged."""
        present, new = self.logits(evidence).values()
        return expit(_with_others(present, others)), float(expit(new[0]))

    def save(self, path: str | Path) -> None:
        scorers = {
            kind: _StoredScorer(
                dict(zip(scorer.columns, map(_rounded, scorer.weight), strict=True)),
                _rounded(scorer.bias),
                _rounded(scorer.output),
            )
            for kind, scorer in self.scorers.items()
        }
        content = _FORMAT.dump(
            _StoredWeights("pf_lightning personal weights", self.encoder, self.whole_photos, scorers)
        )
        write_file(Path(path).expanduser(), json.dumps(content, allow_nan=False).replace("], ", "],\n") + "\n")

    @classmethod
    def load(cls, path: str | Path) -> "Weights":
        stored = _FORMAT.load(Path(path).expanduser())
        return cls(
            stored.encoder, {kind: scorer.scorer() for kind, scorer in stored.scorers.items()}, stored.whole_photos
        )

    @classmethod
    def shipped(cls, encoder: Encoder | None = None) -> "Weights":
        """Those fitted under the most similar encoder. ResNet-50's suit any that reads no names."""
        if encoder is not None and encoder.reads_names:
            return cls.load(SHIPPED / "siglip.json")
        return cls.load(SHIPPED / ("dinov2.json" if encoder and "dinov2" in encoder.name else "resnet50.json"))


def _with_others(logits: np.ndarray, others: int) -> np.ndarray:
    """Together, the foods off the shortlist are as likely as the least likely one on it."""
    shares = 1 / (len(logits) + np.arange(others))
    return np.append(logits, logits.min() + np.log(shares / shares.sum())) if others else logits


def _rounded(values: Tensor) -> list[float]:
    return [float(f"{value:.5g}") for value in values.tolist()]


@dataclass(frozen=True)
class _StoredScorer:
    weight: dict[str, list[FiniteFloat]]
    bias: list[FiniteFloat]
    output: list[FiniteFloat]

    def __post_init__(self) -> None:
        if {len(row) for row in (*self.weight.values(), self.bias)} != {1 + len(self.output)}:
            raise ValueError("its weights have the wrong shape")

    def scorer(self) -> Scorer:
        return Scorer(list(self.weight), *map(torch.tensor, (list(self.weight.values()), self.bias, self.output)))


@dataclass(frozen=True)
class _StoredWeights:
    format: Literal["pf_lightning personal weights"]
    encoder: str
    whole_photos: bool
    scorers: dict[str, _StoredScorer]

    def __post_init__(self) -> None:
        if set(self.scorers) - {"offered", *MEAL_KINDS} != {"logged", "unknown"}:
            raise ValueError("it has the wrong scorers")


_FORMAT = Format(
    "weights file from `calibrate`", _StoredWeights, [lambda content: content.update(whole_photos=True)], key="version"
)
