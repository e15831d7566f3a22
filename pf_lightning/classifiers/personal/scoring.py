"""The fitted weights that turn evidence into log odds, and their file."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from pydantic import FiniteFloat
from torch import Tensor

from pf_lightning.classifiers.personal.evidence import Evidence
from pf_lightning.core.uncopied import Uncopied
from pf_lightning.encoders import Encoder
from pf_lightning.files.atomic import write_file
from pf_lightning.files.formats import Format

MEAL_KINDS = ("present", "new")
REVISED_KINDS = ("revised.logged", "revised.offered", "revised.unknown")
REVISED_MEAL_KINDS = ("revised.present", "revised.new", "revised.other")
_OPTIONAL_KINDS = (*MEAL_KINDS, *REVISED_KINDS, *REVISED_MEAL_KINDS)
PRIOR = "own.odds"
"""The column of log odds that a scorer is to revise."""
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

    def completed_by(self, other: Weights) -> Weights:
        """With the other's scorers of meals and of a community, where these have none."""
        return replace(
            self, scorers={kind: one for kind, one in other.scorers.items() if kind in _OPTIONAL_KINDS} | self.scorers
        )

    def logits(self, evidence: Evidence) -> dict[str, np.ndarray]:
        return {
            kind: self.scorers[kind](torch.from_numpy(table.matrix(self.scorers[kind].columns))).double().numpy()
            for kind, table in evidence.tables.items()
        }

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
    def load(cls, path: str | Path) -> Weights:
        stored = _FORMAT.load(Path(path).expanduser())
        return cls(
            stored.encoder, {kind: scorer.scorer() for kind, scorer in stored.scorers.items()}, stored.whole_photos
        )

    @classmethod
    def shipped(cls, encoder: Encoder | None = None) -> Weights:
        """Those fitted under the most similar encoder. ResNet-50's suit any that reads no names."""
        if encoder is not None and encoder.reads_names:
            return cls.load(SHIPPED / "siglip.json")
        return cls.load(SHIPPED / ("dinov2.json" if encoder and "dinov2" in encoder.name else "resnet50.json"))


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
        if set(self.scorers) - {"offered", *_OPTIONAL_KINDS} != {"logged", "unknown"}:
            raise ValueError("it has the wrong scorers")


_FORMAT = Format(
    "weights file from `calibrate`", _StoredWeights, [lambda content: content.update(whole_photos=True)], key="version"
)
