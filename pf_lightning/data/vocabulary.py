"""Lists of food names, and what a diary calls them."""

import csv
import io
from pathlib import Path

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key

_SHIPPED = Path(__file__).with_name("vocabulary.txt")
_ALIAS_HEADER = ["name", "label"]


def read_vocabulary(path: str | Path) -> list[str]:
    """One food name a line. Blank lines are skipped, and a food listed twice keeps its first spelling."""
    names: dict[str, str] = {}
    for line in _read_text(path, "vocabulary").splitlines():
        if key := food_key(line):
            names.setdefault(key, line.strip())
    if not names:
        raise InputError(f"{path}: the vocabulary has no names. Write one food name a line")
    return list(names.values())


def shipped_vocabulary() -> list[str]:
    """Common dishes, drinks and snacks across cuisines, in English."""
    return read_vocabulary(_SHIPPED)


def read_aliases(path: str | Path) -> dict[str, str]:
    """The diary's label for each name, by the name's `food_key`, from `name,label` rows. The header is optional."""
    reader = csv.reader(io.StringIO(_read_text(path, "alias file")), skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from error
    aliases: dict[str, str] = {}
    for position, (line, cells) in enumerate(rows):
        keys = [food_key(cell) for cell in cells]
        if len(keys) < 2 or not all(keys[:2]) or any(keys[2:]):
            raise InputError(f"{path}, line {line}: expected two cells, as in `Apple pie,grandma's pie`")
        if position == 0 and keys[:2] == _ALIAS_HEADER:
            continue
        if food_key(earlier := aliases.setdefault(keys[0], cells[1])) != keys[1]:
            raise InputError(f"{path}, line {line}: {cells[0]!r} is already an alias of {earlier!r}")
    return aliases


def _read_text(path: str | Path, kind: str) -> str:
    try:
        return Path(path).expanduser().read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: the {kind} is not UTF-8 text. Save it as UTF-8") from error
    except OSError as error:
        raise InputError(f"{path}: cannot read the {kind}: {error.strerror}") from error
