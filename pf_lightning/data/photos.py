"""Decoding a photo into the picture a person would see."""

import io
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError
from pillow_heif import HeifImageFile, is_supported

from pf_lightning.core.errors import InputError, first_line
from pf_lightning.data.metadata import without_metadata

MAX_PIXELS = 256_000_000  # the largest phone sensors have 200 million
MAX_FILE_BYTES = 256 * 2**20
_LARGE_PIXELS = 30_000_000
_DAMAGE = (OSError, ValueError, SyntaxError, UserWarning)

# Opened without `Image.open`, which also takes documents and scientific formats (some by running other programs), and
# whose pixel limit and list of formats belong to the host application.
Image.init()
_OPENERS = {name: Image.OPEN[name] for name in ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF")}
_OPENERS["HEIF"] = (HeifImageFile, is_supported)
PHOTO_SUFFIXES = frozenset(
    {".mpo", ".heic", ".heics", ".heif", ".heifs", ".hif"}
    | {suffix for suffix, name in Image.registered_extensions().items() if name in _OPENERS}
)

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_one_large_photo = threading.Lock()  # so that memory does not grow with the number of threads
_changing_the_limit = threading.Lock()
_one_callers_image = threading.Lock()  # Pillow loads lazily, and threads may have been given the same image.


def load_photo(source: str | Path | bytes | Image.Image, min_side: int | None = None) -> Image.Image:
    """The photo as a new upright RGB image, with any transparency on white.

    Args:
        source: A file, a file's content, or an image, which is left unchanged.
        min_side: Lets a big photo shrink by a whole factor, as long as its short side keeps this many pixels.
    """
    if isinstance(source, Image.Image):
        return decode_photo(source, getattr(source, "filename", None) or "the photo", min_side)
    if isinstance(source, bytes | bytearray | memoryview):
        return decode_photo(bytes(source), "the photo", min_side)
    if not isinstance(source, str | Path):
        raise InputError(f"a photo is a path, bytes or a PIL image, not {type(source).__name__}")
    return decode_photo(read_photo_file(Path(source)), str(source), min_side)


def read_photo_file(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise InputError(f"{path}: {'not a photo file' if path.exists() else 'no such photo'}")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error


def decode_photo(source: bytes | Image.Image, name: str, min_side: int | None = None) -> Image.Image:
    """`load_photo` for content already in memory, called `name` in errors."""
    try:
        if isinstance(source, Image.Image):
            _check_size(source)
            with _one_callers_image:
                return _picture(source, min_side)
        with suppress(*_DAMAGE):
            return _decode(source, min_side)
        with suppress(*_DAMAGE):
            return _decode(without_metadata(source, keep_exif=True), min_side)
        return _decode(without_metadata(source, keep_exif=False), min_side)
    except UnidentifiedImageError as error:
        raise InputError(f"{name}: not a photo, or damaged (the formats are {', '.join(_OPENERS)})") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError(f"{name}: too large ({first_line(error)})") from error
    except MemoryError as error:
        # Not an InputError: a good photo must not be skipped as a bad one because the machine is busy.
        raise OSError(f"{name}: not enough memory to decode it") from error
    except Exception as error:  # decoders raise a dozen types on damaged files
        raise InputError(f"{name}: truncated or damaged photo ({first_line(error)})") from error


def open_photo(content: bytes) -> Image.Image:
    for opener, accepts in _OPENERS.values():
        if accepts and accepts(content[:16]) is True:
            with suppress(SyntaxError, IndexError, TypeError, struct.error):  # Pillow's ways to say "not this format"
                try:
                    return opener(io.BytesIO(content), "")
                except Image.DecompressionBombError, Image.DecompressionBombWarning:
                    with _our_pixel_limit():
                        return opener(io.BytesIO(content), "")
    raise UnidentifiedImageError


@contextmanager
def _our_pixel_limit() -> Iterator[None]:
    """Recent Pillows apply the host's limit to a JPEG's header, and the usual one is below a 200-megapixel phone's."""
    with _changing_the_limit:
        theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = theirs


def _decode(content: bytes, min_side: int | None) -> Image.Image:
    with open_photo(content) as image:
        _check_size(image)
        if min_side and image.format in ("JPEG", "MPO"):
            image.draft(None, (min_side, min_side))
        with _one_large_photo if image.width * image.height > _LARGE_PIXELS else nullcontext():
            return _picture(image, min_side)


def _check_size(image: Image.Image) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError(f"more than the limit of {MAX_PIXELS // 10**6} megapixels")
    if not image.width * image.height:
        raise ValueError("it has no pixels")


def _picture(image: Image.Image, min_side: int | None) -> Image.Image:
    image.load()
    picture = _as_rgb(image)
    if min_side and (factor := min(picture.size) // min_side) > 1:
        picture = picture.reduce(factor)
    if (turn := _turn(image)) is not None:
        picture = picture.transpose(turn)
    if picture is image:
        picture = image.copy()
    picture.info = {}  # or loading the result again would turn it twice
    return picture


def _turn(image: Image.Image) -> Image.Transpose | None:
    try:
        return _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # broken metadata must not stop a good picture
        return None


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _as_8_bit(image)
    if image.has_transparency_data:
        layer = image.convert("LA" if image.mode == "La" else "RGBA").convert("RGBA")
        picture = Image.new("RGB", image.size, "white")
        picture.paste(layer, mask=layer)
        return picture
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with suppress(ImageCms.PyCMSError):
            screen = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB") or image
    return image if image.mode == "RGB" else image.convert("RGB")


def _as_8_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep greyscale at 255, which makes nearly all of it white."""
    import numpy as np

    values = np.nan_to_num(np.array(image, dtype=np.float32), copy=False)
    # 32-bit modes state no range, so take the smallest usual one that holds the picture.
    ranges = (65535,) if image.mode.startswith("I;16") else (1, 255, 65535)
    white = next((top for top in ranges if values.max() <= top), values.max())
    grey = (values * (255 / white)).round().clip(0, 255).astype(np.uint8)
    if isinstance(clear := image.info.get("transparency"), int):
        grey[values == clear] = 255
    return Image.fromarray(grey)
