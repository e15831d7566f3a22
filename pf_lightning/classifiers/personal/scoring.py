"""The fitted weights that turn evidence into log odds, and their file."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from pf_lightning.classifiers.personal.evidence import Evidence
from pf_lightning.encoders import Encoder
from pf_lightning.errors import InputError, first_line
from pf_lightning.files import write_file

FORMAT = "pf_lightning personal weights"
VERSION = 1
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
class Weights:
    """A scorer for each of `Evidence.tables`, and the name of the encoder that they were fitted under."""

    encoder: str
    scorers: dict[str, Scorer]

    @property
    def reads_names(self) -> bool:
        return "offered" in self.scorers

    def logits(self, evidence: Evidence) -> dict[str, Tensor]:
        return {
            kind: scorer(torch.from_numpy(evidence.tables[kind].matrix(scorer.columns)))
            for kind, scorer in self.scorers.items()
        }

    def save(self, path: str | Path) -> None:
        scorers = {
            kind: {
                "weight": dict(zip(scorer.columns, map(_rounded, scorer.weight), strict=True)),
                "bias": _rounded(scorer.bias),
                "output": _rounded(scorer.output),
            }
            for kind, scorer in self.scorers.items()
        }
        content = {"format": FORMAT, "version": VERSION, "encoder": self.encoder, "scorers": scorers}
        write_file(Path(path).expanduser(), json.dumps(content, allow_nan=False).replace("], ", "],\n") + "\n")

    @classmethod
    def load(cls, path: str | Path) -> "Weights":
        try:
            content = json.loads(Path(path).expanduser().read_bytes())
            if content["format"] != FORMAT:
                raise ValueError("it is of another format")
            if content["version"] != VERSION:
                raise ValueError(f"it has version {content['version']}, not {VERSION}; calibrate again")
            if set(content["scorers"]) - {"offered"} != {"logged", "unknown"}:
                raise ValueError("it has the wrong scorers")
            return cls(str(content["encoder"]), {kind: _scorer(**parts) for kind, parts in content["scorers"].items()})
        except OSError as error:
            raise InputError(f"{path}: cannot read the classifier's weights: {error.strerror}") from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path}: not a weights file from `calibrate`: {first_line(error)}") from error

    @classmethod
    def shipped(cls, encoder: Encoder | None = None) -> "Weights":
        """Those fitted under the most similar encoder. ResNet-50's suit any that reads no names."""
        if encoder is not None and encoder.reads_names:
            return cls.load(SHIPPED / "siglip.json")
        return cls.load(SHIPPED / ("dinov2.json" if encoder and "dinov2" in encoder.name else "resnet50.json"))


def _rounded(values: Tensor) -> list[float]:
    return [float(f"{value:.5g}") for value in values.tolist()]


def _scorer(weight: dict[str, list[float]], bias: list[float], output: list[float]) -> Scorer:
    parts = [torch.tensor(values, dtype=torch.float32) for values in (list(weight.values()), bias, output)]
    units = 1 + len(output)
    if [part.shape for part in parts] != [(len(weight), units), (units,), (units - 1,)]:
        raise ValueError("its weights have the wrong shape")
    if not all(part.isfinite().all() for part in parts):
        raise ValueError("its weights are not finite")
    return Scorer(list(weight), *parts)
