"""How a saved state names its encoder and its classifier, and what a file from someone else may choose.

The stored names and defaults here never change. If a constructor's argument is renamed, so is its field, and the
stored name becomes the field's `alias`.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

Spec = dict[str, Any]
"""A `class_path` and its `init_args`, as in a config."""

FileName = Annotated[str, AfterValidator(lambda path: Path(path).name)]
_PACKAGES = ("pf_lightning.encoders", "pf_lightning.classifiers")
_MAX_IMAGE_SIZE = 1024


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", populate_by_name=True)
    package: ClassVar[str] = "pf_lightning.classifiers"

    def spec(self) -> Spec:
        arguments = {name: value.spec() if isinstance(value, Part) else value for name, value in self}
        return {"class_path": f"{self.package}.{arguments.pop('kind')}", "init_args": arguments}

    def parts(self) -> Iterator[Part]:
        yield self
        yield from (part for _, value in self if isinstance(value, Part) for part in value.parts())

    def needed_from_caller(self) -> str | None:
        """What only the caller may choose, because it imports code, reads a path or fetches from a stranger."""
        return next(filter(None, (part._needs() for part in self.parts())), None)

    def _needs(self) -> str | None:
        weights = getattr(self, "weights", None)
        return None if weights is None else f"the weights file {weights}"


class PlugIn(Part):
    """Its arguments may be anything, so they are not kept."""

    kind: Literal["plug-in"]
    class_path: str

    def _needs(self) -> str:
        return f"the class {self.class_path}, which is not one of this package's"


class _Encoder(Part):
    package = "pf_lightning.encoders"
    trusted_names: ClassVar[str]
    name: str
    weights: FileName | None = None
    precision: Literal["auto", "bf16", "fp32", "int8"] = "auto"

    def _needs(self) -> str | None:
        if (
            not re.fullmatch(rf"{self.trusted_names}(@[0-9a-f]{{40}})?", self.name, re.ASCII)
            or Path(self.name).exists()
        ):
            return f"the name {self.name!r}"
        return super()._needs()


class Timm(_Encoder):
    kind: Literal["TimmEncoder"]
    trusted_names = r"(timm/)?\w+(\.[\w-]+)?"
    name: str = "timm/resnet50.a1_in1k"
    norm: Literal["original", "group"] = "original"
    image_size: int | Literal["auto"] | None = None
    crop: float | Literal["auto"] | None = 0.875
    power: float = 1.0

    def _needs(self) -> str | None:
        too_large = isinstance(self.image_size, int) and self.image_size > _MAX_IMAGE_SIZE
        return f"the image size {self.image_size}" if too_large else super()._needs()


class Siglip(_Encoder):
    kind: Literal["SiglipEncoder", "ImageTextEncoder"]
    trusted_names = r"(google/siglip|openai/clip)[\w-]*"
    name: str = "google/siglip2-base-patch16-224"


class Plain(Part):
    kind: Literal["NearestNeighbour", "NearestClassMean", "MostFrequent"]


class Cnn(Part):
    kind: Literal["FixedCNN"]
    decay: float = 1e-4


class Svm(Part):
    kind: Literal["SVMIL"]
    lr: float = 2.0
    decay: float = 0.0
    centre: bool = True


class Spc(Part):
    kind: Literal["SPC"]
    weight: float = 0.9


class SpcPlusPlus(Part):
    kind: Literal["SPCPlusPlus"]
    weight: float = 0.95
    gamma: float = 0.02
    recent: int = 300
    smoothing: float = 0.01
    class_weights: dict[str, float] | None = None


class Window(Part):
    kind: Literal["SlidingWindow"]
    alpha: float = 0.0025
    k: int = 5
    start: int = 50
    base: StoredClassifier | None = None


class _Personal(Part):
    candidates: Literal["seen", "known"] = "seen"
    weights: FileName | None = None


class Personal(_Personal):
    kind: Literal["Personal"]


class Blend(_Personal):
    kind: Literal["BlendedPersonal"]
    share: float = 0.25


StoredEncoder = Annotated[Timm | Siglip | PlugIn, Field(discriminator="kind")]
StoredClassifier = Annotated[
    Plain | Cnn | Svm | Spc | SpcPlusPlus | Window | Personal | Blend | PlugIn, Field(discriminator="kind")
]
Window.model_rebuild()


def as_part(spec: Any) -> Any:
    """A config's spec in the shape of a part, still to be validated. A class named by text alone is a plug-in."""
    path = spec if isinstance(spec, str) else spec["class_path"]
    package, _, kind = path.rpartition(".")
    if isinstance(spec, str) or package not in _PACKAGES or spec.keys() - {"class_path", "init_args"}:
        return {"kind": "plug-in", "class_path": path}
    arguments = spec.get("init_args", {})
    return {**arguments, "kind": kind} | ({"base": as_part(arguments["base"])} if arguments.get("base") else {})
