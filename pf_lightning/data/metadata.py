"""Removing metadata so broken that Pillow will not open the picture behind it."""

import zlib

_PNG_START = b"\x89PNG\r\n\x1a\n"
_PNG_PICTURE_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
_JPEG_START = b"\xff\xd8"
_JPEG_SCAN = 0xDA
_JPEG_METADATA = {*range(0xE2, 0xEE), 0xEF, 0xFE}  # APP0 and APP14 name the colour space, and APP1 the orientation


def without_metadata(content: bytes) -> bytes:
    """A PNG or JPEG with only what its pixels and orientation need. Any other content comes back as it is."""
    if content.startswith(_PNG_START):
        return _bare_png(content)
    return _bare_jpeg(content) if content.startswith(_JPEG_START) else content


def _bare_png(content: bytes) -> bytes:
    kept, start = bytearray(_PNG_START), len(_PNG_START)
    while (kind := content[start + 4 : start + 8]).isalpha():
        end = start + 12 + int.from_bytes(content[start : start + 4])
        if kind in _PNG_PICTURE_CHUNKS or (kind == b"eXIf" and _is_intact(content[start:end])):
            kept += content[start:end]
        start = end
    return bytes(kept)


def _is_intact(chunk: bytes) -> bool:
    return zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])


def _bare_jpeg(content: bytes) -> bytes:
    kept, start = bytearray(_JPEG_START), len(_JPEG_START)
    while start + 4 <= len(content) and content[start] == 0xFF and content[start + 1] != _JPEG_SCAN:
        end = start + 2 + int.from_bytes(content[start + 2 : start + 4])
        if content[start + 1] not in _JPEG_METADATA:
            kept += content[start:end]
        start = end
    return bytes(kept) + content[start:]
