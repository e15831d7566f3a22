"""Augmentation."""

from collections.abc import Callable

from torch import Tensor


class Views:
    """A random resized crop and a flip. Colour changes are off by default, because colour tells foods apart.

    Args:
        min_area: The least share of the photo that a crop keeps.
        flip: Probability of a mirror image.
        colour_jitter: Probability of a change in brightness, contrast, saturation and hue.
        greyscale: Probability of dropping colour.
        blur: Probability of a Gaussian blur.
    """

    def __init__(
        self,
        min_area: float = 0.2,
        flip: float = 0.5,
        colour_jitter: float = 0.0,
        greyscale: float = 0.0,
        blur: float = 0.0,
    ) -> None:
        self.min_area = min_area
        self.flip = flip
        self.colour_jitter = colour_jitter
        self.greyscale = greyscale
        self.blur = blur

    def transform(self, size: int) -> Callable[[Tensor], Tensor]:
        """A function from a (3, height, width) uint8 photo to a (3, size, size) uint8 view."""
        from torchvision.transforms import v2  # Takes a second, which a frozen method should not wait for.

        steps = [v2.RandomResizedCrop(size, scale=(self.min_area, 1.0)), v2.RandomHorizontalFlip(self.flip)]
        optional = [
            (self.colour_jitter, v2.ColorJitter(0.4, 0.4, 0.4, 0.1)),
            (self.greyscale, v2.Grayscale(3)),
            (self.blur, v2.GaussianBlur(size // 10 | 1)),
        ]
        return v2.Compose(steps + [v2.RandomApply([step], chance) for chance, step in optional if chance])
