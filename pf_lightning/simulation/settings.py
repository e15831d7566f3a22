"""What shapes a benchmark."""

from dataclasses import dataclass

import numpy as np

from pf_lightning.core.errors import InputError
from pf_lightning.files.digests import digest


@dataclass(frozen=True)
class Settings:
    """The defaults are the sizes of Food101-Personal.

    Attributes:
        seed: The same seed and photos give the same files.
        people: People to generate. A survey brings its own.
        records: Records a person.
        mean_foods: Distinct foods a person, on average; the new-food rate is calibrated to it.
        short_records: Least length of a short pattern. Generated ones are up to a third longer.
        smoothing: Weight of a person's food frequencies beside their transition counts, in transitions.
        loop_damping: Factor on the chance of repeating either of the last two foods.
        styles: Clusters a food.
        style_spread: σ of the Gaussian over a person's ranking of the styles.
        tuning_people: People in tuning.csv; 0 for none.
        base_photos: Most photos a class in base/; 0 for none.
        encoder: The timm model that clusters styles. Choose one that the benchmark will not compare.
        encoder_weights: A local file instead of that model's published weights.
    """

    seed: int = 0
    people: int = 20
    records: int = 300
    mean_foods: float = 44
    short_records: int = 21
    smoothing: float = 0.5
    loop_damping: float = 0.5
    styles: int = 5
    style_spread: float = 1.0
    tuning_people: int = 20
    base_photos: int = 50
    encoder: str = "timm/resnet18.a1_in1k"
    encoder_weights: str | None = None

    def __post_init__(self) -> None:
        least = {"people": 1, "mean_foods": 1, "short_records": 2, "styles": 1, "tuning_people": 0, "base_photos": 0}
        for name, bound in least.items():
            if not getattr(self, name) >= bound:
                raise InputError(f"{name} must be at least {bound}, not {getattr(self, name)}")
        for name in ("smoothing", "loop_damping", "style_spread"):
            if not 0 < getattr(self, name) < np.inf:
                raise InputError(f"{name} must be a number above 0, not {getattr(self, name)}")
        for name in ("short_records", "mean_foods"):
            if getattr(self, name) > self.records:
                raise InputError(f"{name} ({getattr(self, name)}) cannot be above records ({self.records})")

    def generator(self, *purpose: str) -> np.random.Generator:
        """Random numbers that depend on the seed and `purpose` alone."""
        return np.random.default_rng(int(digest((self.seed, purpose), 64), 16))
