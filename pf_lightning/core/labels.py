"""When two labels are one food, and how a label is shown safely."""

import re
import unicodedata
from functools import lru_cache

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
# Soft hyphens, direction marks, zero-width spaces and variation selectors change no word.
_INVISIBLE = re.compile(
    "[\xad\u034f\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef]"
)
_JOINERS = re.compile("(?<=(.))[\u200c\u200d]+(?=(.?))|[\u200c\u200d]+")
_SHAPED = re.compile("[\u0600-\u109f\u1780-\u1cff\u2190-\u2bff\U0001f000-\U0001faff]")  # Arabic, Indic, emoji
_VIRAMA = 9  # its combining class
_TYPED = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u02bb\u02bc\u2032\xb4", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u2033", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
)


@lru_cache(maxsize=1 << 16)
def food_key(label: str) -> str:
    """The same for labels that differ only in case, spacing, underscores for spaces or how a keyboard wrote them."""
    # NFKC would take an acute accent that stands for an apostrophe apart, and it makes curly marks of some others.
    folded = plain_text(plain_text(label.translate(_TYPED)).casefold())
    return " ".join(folded.replace("_", " ").split())


def plain_text(text: str) -> str:
    """`text` in one Unicode form, with straight quotation marks and dashes, and no invisible marks."""
    return text if text.isascii() else unicodedata.normalize("NFKC", visible(text)).translate(_TYPED)


def visible(text: str) -> str:
    """`text` without the invisible marks that phones and web pages add."""
    return _JOINERS.sub(_shaping_joiner, _INVISIBLE.sub("", text))


def _shaping_joiner(match: re.Match[str]) -> str:
    """A joiner is part of the spelling in Persian, in Indic scripts and in emoji. Elsewhere it is noise."""
    before, after = match[1] or " ", match[2] or " "
    shapes = (_SHAPED.match(before) and _SHAPED.match(after)) or unicodedata.combining(before) == _VIRAMA
    return match[0] if shapes else ""


def printable(text: str) -> str:
    """`text` with its control characters spelt out, so that it cannot steer a terminal."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
