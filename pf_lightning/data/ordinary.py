"""Telling `home, work` from `ana, ben`. The lists hold what is harmless, so a gap in them costs only a refusal."""

import re
import unicodedata
from collections.abc import Collection
from functools import cache
from pathlib import Path

from pf_lightning.core.labels import food_key
from pf_lightning.data.vocabulary import common_names

_ACCENTS = dict.fromkeys(range(0x300, 0x370)) | str.maketrans("ıłø", "ilo")
_ENDING = re.compile("(e?[ns]|e|name|id|code)$")
_SHORTEST_END = 5  # letters
_LONGEST_NAME = 4  # words


def is_ordinary_heading(heading: str) -> bool:
    known, words = _listed("ordinary_headings.txt"), _words(heading)
    # A compound's last part says what it is. Other scripts may have no spaces, or many endings.
    ends = tuple(word for word in known if len(word) >= _SHORTEST_END)
    return (
        _has_any(words, known)
        or any(word.endswith(ends) or _ENDING.sub("", word).endswith(ends) for word in words)
        or any(stem in word for stem in known if len(stem) > 1 and not stem.isascii() for word in words)
    )


def are_ordinary(values: Collection[str], labels: Collection[str]) -> bool:
    """Whether most are foods or everyday words. A single one proves nothing, as a person may be called Sunny."""
    known, foods = _listed("ordinary_words.txt"), {*map(food_key, (*common_names(), *labels))}
    return 2 * sum(food_key(value) in foods or _has_any(_words(value), known) for value in values) > len(values)


def could_be_name(text: str) -> bool:
    words = _words(text)
    return 0 < len(words) <= _LONGEST_NAME and words[0][0].isalpha() and ":" not in text


def _has_any(words: list[str], known: frozenset[str]) -> bool:
    whole = [word for word in words if len(word) > 1 or len(words) == 1]  # An initial is not a size, as L is.
    return any(word in known or word.removesuffix("s") in known for word in whole)


def _words(text: str) -> list[str]:
    bare = unicodedata.normalize("NFC", unicodedata.normalize("NFD", food_key(text)).translate(_ACCENTS))
    return re.findall(r"[^\s.,'@()/·-]+", bare)


@cache
def _listed(name: str) -> frozenset[str]:
    return frozenset(_words(re.sub("#.*", "", Path(__file__).with_name(name).read_text(encoding="utf-8"))))
