"""The model-written word lists by which headings and cells are judged. Accents and a plural s make no difference."""

import re
import unicodedata
from functools import cache
from pathlib import Path

from pf_lightning.core.labels import food_key

_ACCENTS = dict.fromkeys(range(0x300, 0x370)) | str.maketrans("ıłø", "ilo")


def words_of(text: str) -> list[str]:
    bare = unicodedata.normalize("NFC", unicodedata.normalize("NFD", food_key(text)).translate(_ACCENTS))
    return re.findall(r"[^\s\d!-@[-`{-~·]+", bare)


@cache
def word_list(name: str) -> dict[str, int]:
    """Each word of a file, with its place."""
    text = re.sub("#.*", "", (Path(__file__).parent / name).read_text(encoding="utf-8"))
    return {word: place for place, word in enumerate(dict.fromkeys(words_of(text)))}


def stems(word: str) -> list[str]:
    """The word, and what it could be the plural of."""
    return [word, *(stem for ending in ("s", "es", "e", "n", "en") if len(stem := word.removesuffix(ending)) > 2)]
