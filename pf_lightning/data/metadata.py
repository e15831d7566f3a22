"""Removing metadata so broken that Pillow will not open the picture behind it."""

_PNG_START = b"\x89PNG\r\n\x1a\n"
_PNG_PICTURE_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
_JPEG_START = b"\xff\xd8"
_JPEG_EXIF = 0xE1
_JPEG_SCAN = 0xDA
_JPEG_METADATA = {*range(0xE1, 0xEE), 0xEF, 0xFE}  # APP0 and APP14 stay: they name the colour space


def without_metadata(content: bytes, keep_exif: bool) -> bytes:
    """A PNG or JPEG with only what its pixels need, and its EXIF if asked. Other content comes back as it is."""
    if content.startswith(_PNG_START):
        return _bare_png(content, keep_exif)
    return _bare_jpeg(content, keep_exif) if content.startswith(_JPEG_START) else content


def _bare_png(content: bytes, keep_exif: bool) -> bytes:
    kept, start = bytearray(_PNG_START), len(_PNG_START)
    while (kind := content[start + 4 : start + 8]).isalpha():
        end = start + 12 + int.from_bytes(content[start : start + 4])
        if kind in _PNG_PICTURE_CHUNKS or (keep_exif and kind == b"eXIf"):
            kept += content[start:end]
        start = end
    return bytes(kept)


def _bare_jpeg(content: bytes, keep_exif: bool) -> bytes:
    kept, start = bytearray(_JPEG_START), len(_JPEG_START)
    while start + 4 <= len(content) and content[start] == 0xFF and (kind := content[start + 1]) != _JPEG_SCAN:
        end = start + 2 + int.from_bytes(content[start + 2 : start + 4])
        if kind not in _JPEG_METADATA or (keep_exif and kind == _JPEG_EXIF):
            kept += content[start:end]
        start = end
    return bytes(kept) + content[start:]
