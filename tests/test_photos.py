import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps, PngImagePlugin
from pillow_heif import register_heif_opener

from pf_lightning.core.errors import InputError
from pf_lightning.data.inspection import inspect_photos
from pf_lightning.data.photos import MAX_FILE_BYTES, load_photo

register_heif_opener()  # To write the tests' photos.


def quarters(size=(64, 32)):
    colours = np.array([[[200, 30, 30], [30, 200, 30]], [[30, 30, 200], [220, 220, 40]]], dtype=np.uint8)
    return Image.fromarray(colours).resize(size, Image.Resampling.NEAREST)


def noise(size=(96, 64)):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), dtype=np.uint8))


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def exif(**tags):
    data = Image.Exif()
    data.update({ExifTags.Base[name]: value for name, value in tags.items()})
    return data.tobytes()


def distance(one, other):
    assert (one.mode, one.size) == ("RGB", other.size)
    return np.abs(np.asarray(one, dtype=float) - np.asarray(other)).mean()


def png_claiming(width, height):
    content = saved(quarters(), "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.parametrize(
    ("format", "mode"),
    [(format, "RGB") for format in ("JPEG", "HEIF", "WEBP", "TIFF", "BMP")]
    + [("JPEG", "CMYK"), ("JPEG", "L"), ("PNG", "P"), ("GIF", "P"), ("PNG", "RGBA"), ("PNG", "LA")],
)
def test_formats_and_modes(format, mode):
    image = quarters().quantize() if mode == "P" else quarters().convert(mode)
    assert distance(load_photo(saved(image, format)), image.convert("RGB")) < 8


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "HEIF", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(format, orientation):
    tagged = quarters()
    tagged.info["exif"] = exif(Orientation=orientation)
    photo = load_photo(saved(quarters(), format, exif=tagged.info["exif"]))
    assert distance(photo, ImageOps.exif_transpose(tagged)) < 15
    assert load_photo(photo).tobytes() == photo.tobytes()


@pytest.mark.parametrize(("mode", "options"), [("RGBA", {}), ("LA", {}), ("P", {"transparency": 0})])
def test_transparency_is_white(mode, options):
    assert load_photo(saved(Image.new(mode, (2, 2)), "PNG", **options)).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_16_bit_grey_is_scaled(format):
    photo = load_photo(saved(Image.fromarray(np.array([[0, 257 * 100, 65535]], dtype=np.uint16)), format))
    assert np.asarray(photo)[0, :, 0].tolist() == [0, 100, 255]


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_broken_metadata_does_not_stop_a_good_picture():
    jpeg = saved(quarters(), "JPEG")
    short_profile = b"\xff\xe2\x00\x0eICC_PROFILE\0"
    one_byte_resolution = struct.pack(">HHI4sHHIHH", 282, 7, 1, b"H", 296, 3, 1, 2, 0)
    notes = PngImagePlugin.PngInfo()
    notes.add_text("note", "abc")
    for content in (
        saved(quarters(), "JPEG", exif=b"Exif\0\0MM\0*\xff\xff\xff\xffjunk"),
        saved(quarters(), "JPEG", exif=exif(Orientation=99)),
        saved(quarters(), "JPEG", exif=b"Exif\0\0MM\0*" + struct.pack(">IH", 8, 2) + one_byte_resolution + bytes(4)),
        saved(quarters(), "WEBP", exif=b"junk"),
        saved(quarters().convert("CMYK"), "JPEG", icc_profile=b"junk"),
        jpeg[:2] + short_profile + jpeg[2:],
        saved(quarters(), "PNG", pnginfo=notes).replace(b"abc", b"abd"),
    ):
        assert distance(load_photo(content), quarters()) < 8


def test_orientation_survives_a_broken_colour_profile():
    jpeg = saved(quarters(), "JPEG", exif=exif(Orientation=6))
    assert load_photo(jpeg[:2] + b"\xff\xe2\x00\x0eICC_PROFILE\0" + jpeg[2:]).size == (32, 64)


def test_the_callers_image_is_left_alone():
    image = Image.open(io.BytesIO(saved(quarters((640, 320)), "JPEG", exif=exif(Orientation=6))))
    assert load_photo(image, min_side=32).size == (32, 64)
    assert (image.size, image.getexif()[ExifTags.Base.Orientation]) == ((640, 320), 6)
    plain = quarters()
    assert load_photo(plain) is not plain


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_only_big_photos_shrink(format):
    small = saved(noise((200, 63)), format)
    assert load_photo(small, min_side=32).tobytes() == Image.open(io.BytesIO(small)).tobytes()
    for side in (64, 95, 127, 700):
        assert 32 <= min(load_photo(saved(quarters((900, side)), format), min_side=32).size) < 64


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "HEIF", "GIF"])
def test_truncated_files_are_named(tmp_path, format):
    content = saved(noise((700, 650) if format == "JPEG" else (96, 64)), format)
    path = tmp_path / "cut.jpg"
    path.write_bytes(content[: len(content) * 9 // 10])
    error = inspect_photos([path])[path]
    assert isinstance(error, InputError)
    assert str(error).startswith(f"{path}: ") and "damaged" in str(error)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a photo"),
        (b"<html>", "not a photo"),
        (saved(quarters(), "EPS"), "not a photo"),
        (png_claiming(17_000, 17_000), "256 megapixels"),
        (png_claiming(90_000, 90_000), "256 megapixels"),
    ],
    ids=["empty", "text", "eps", "large", "huge"],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_other_files_are_refused(tmp_path, content, cause):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\.png: .*{cause}"):
        load_photo(tmp_path / "a.png")


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.jpg").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="256 MiB"):
        load_photo(str(tmp_path / "a.jpg"))


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_phone_photo_loads_and_the_hosts_limit_stays():
    limit = Image.MAX_IMAGE_PIXELS
    assert load_photo(saved(Image.new("L", (16320, 12240), 90), "JPEG"), min_side=224).getpixel((0, 0)) == (90, 90, 90)
    assert limit == Image.MAX_IMAGE_PIXELS


def test_a_picture_is_its_pixels_not_its_metadata(tmp_path):
    touched = noise()
    touched.putpixel((0, 0), (1, 2, 3))
    files = {
        "plain.jpg": saved(noise(), "JPEG"),
        "tagged.jpg": saved(noise(), "JPEG", exif=exif(Make="phone")),
        "plain.png": saved(noise(), "PNG"),
        "touched.png": saved(touched, "PNG"),
        "wide.png": saved(Image.new("RGB", (4, 2)), "PNG"),
        "tall.png": saved(Image.new("RGB", (2, 4)), "PNG"),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    plain, tagged, *others = inspect_photos(tmp_path / name for name in files).values()
    assert plain.picture == tagged.picture and plain.digest != tagged.digest
    assert len({photo.picture for photo in (plain, *others)}) == 5
