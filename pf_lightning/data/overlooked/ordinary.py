"""Telling `home, work` from `ana, ben`. A word that no list has is suspect, so a gap costs only a refusal."""

import re
from collections.abc import Collection

from pf_lightning.core.labels import food_key
from pf_lightning.data.vocabulary import common_names
from pf_lightning.data.words import word_list, words_of

_ENDING = re.compile("(e?[ns]|e|name|id|code)$")
_UNIT = re.compile(r" (g|μg|iu)$")
_SHORTEST_END = 5  # letters


def accounts_for_names(heading: str) -> bool:
    """As `restaurant` does for Luigi and Wendy."""
    return _is_listed(heading, word_list("name_headings.txt"))


def is_ordinary_heading(heading: str) -> bool:
    return accounts_for_names(heading) or bool(_UNIT.search(heading)) or _is_listed(heading, word_list("headings.txt"))


def are_ordinary(values: Collection[str], labels: Collection[str]) -> bool:
    """Whether most are foods or everyday words. A single one proves nothing, as a person may be called Sunny."""
    known, foods = word_list("cells.txt"), {*map(food_key, (*common_names(), *labels))}
    return 2 * sum(food_key(value) in foods or _has_any(value, known) for value in values) > len(values)


def starts_with_name(text: str) -> bool:
    return any(word in word_list("given_names.txt") for word in words_of(text)[:1])


def is_name_alone(text: str) -> bool:
    """As `Anna Lee` is, and `Anna cooked` is not."""
    return starts_with_name(text) and not any(word.islower() for word in text.split()[1:])


def _is_listed(heading: str, known: Collection[str]) -> bool:
    # A compound's last part says what it is. Other scripts may have no spaces, or many endings.
    words, ends = words_of(heading), tuple(word for word in known if len(word) >= _SHORTEST_END)
    return (
        _has_any(heading, known)
        or any(word.endswith(ends) or _ENDING.sub("", word).endswith(ends) for word in words)
        or any(stem in word for stem in known if len(stem) > 1 and not stem.isascii() for word in words)
    )


def _has_any(text: str, known: Collection[str]) -> bool:
    # An initial is not a size, as L is, and nor is the S of S01.
    words = [word for word in words_of(text) if len(word) > 1 or len(text) == 1]
    return any(word in known or (len(word) > 3 and word.removesuffix("s") in known) for word in words)
