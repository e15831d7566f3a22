"""Food lists, and what a diary calls their foods."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from rapidfuzz import fuzz, process

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.data.lists import alias_rows, food_rows
from pf_lightning.data.options import DataOptions
from pf_lightning.data.problems import Problems
from pf_lightning.data.tables import about_file

SHIPPED = Path(__file__).with_name("foods.csv")
_NEAREST = 3


class Food(NamedTuple):
    name: str
    code: str | None = None


@dataclass(frozen=True)
class FoodList(Sequence[str]):
    """Names, each with its code or None. The names of one code are one food, and the first is its main name.

    A name listed twice keeps its first spelling.
    """

    entries: tuple[tuple[str, str | None], ...]

    def __post_init__(self) -> None:
        foods: dict[str, Food] = {}
        for name, code in self.entries:
            if not food_key(name):
                raise InputError("a food's name is empty")
            first = foods.get(food_key(name), Food(name))
            if clash := _clash(first, code):
                raise InputError(clash)
            foods[food_key(name)] = Food(first.name, first.code or code or None)
        object.__setattr__(self, "entries", tuple(foods.values()))

    @classmethod
    def of(cls, names: Iterable[str]) -> FoodList:
        return cls(tuple(map(Food, names)))

    @cached_property
    def names(self) -> list[str]:
        return [name for name, _ in self.entries]

    @cached_property
    def main_names(self) -> list[str]:
        return list(dict.fromkeys(map(self.main_name, self.names)))

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: Any) -> Any:
        return self.names[index]

    def find(self, label: str, aliases: Mapping[str, str] | None = None) -> Food | None:
        """The main name and the code of the food that has `label` as a name, or else as its code or its alias."""
        key = food_key(label)
        names = (name for name, own in (aliases or {}).items() if food_key(own) == key)
        return self.by_key.get(key) or next(filter(None, map(self.find, names)), None)

    def main_name(self, label: str) -> str:
        """A label outside the list stays as it is."""
        return (self.find(label) or Food(label)).name

    def key(self, label: str) -> str:
        """Like `food_key`, and the same for all the names and the code of a listed food."""
        return food_key(self.main_name(label))

    def nearest(self, label: str) -> list[str]:
        """The few names that are spelt most like `label`."""
        found = process.extract(label, self.names, scorer=fuzz.WRatio, processor=food_key, limit=_NEAREST)
        return [name for name, *_ in found]

    def refusal(self, label: str, aliases: Mapping[str, str]) -> str | None:
        """Why a closed list does not take the label, if it does not."""
        if self.find(label, aliases):
            return None
        return f"label {label!r} is not in the food list. The nearest: {', '.join(map(repr, self.nearest(label)))}"

    @cached_property
    def by_key(self) -> dict[str, Food]:
        """Each food, by the `food_key` of its code and of each of its names."""
        by_code: dict[str, Food] = {}
        by_name = {
            food_key(name): by_code.setdefault(food_key(code), Food(name, code)) if code else Food(name)
            for name, code in self.entries
        }
        return by_code | by_name


class ListAndAliases(NamedTuple):
    """The food list and the aliases that a config gives."""

    vocabulary: FoodList | None
    aliases: dict[str, str]

    @classmethod
    def read(cls, options: DataOptions) -> ListAndAliases:
        vocabulary = None if options.vocabulary is None else read_food_list(options.vocabulary)
        return cls(vocabulary, {} if options.aliases is None else read_aliases(options.aliases))


def read_food_list(path: str | Path) -> FoodList:
    """A table with a `name` column and optionally a `code` column, or one name a line."""
    path, problems = Path(path).expanduser(), Problems()
    entries: list[Food] = []
    coded: dict[str, Food] = {}
    with about_file(path, problems):
        for row in food_rows(path, problems):
            food = Food(row.cells["name"], row.cells.get("code") or None)
            if food_key(food.name):
                entries.append(food)
                if food.code and (clash := _clash(coded.setdefault(food_key(food.name), food), food.code)):
                    problems.add(path, row.number, clash)
            elif food.code:
                problems.add(path, row.number, f"code {food.code!r} has no name")
        if not entries and not problems.found:
            raise InputError("the food list has no names. Write one food name a line")
        if entries and re.match(r'[\[{] ?("|$)', entries[0].name):
            raise InputError("the food list is JSON, which cannot be read. Write one food name a line")
        if len(entries) == 1 and len(re.findall("[,;|\t]", entries[0].name)) > 1:
            raise InputError("the food list is all on one line. Write one food name a line")
    problems.raise_any()
    return FoodList(tuple(entries))


@cache
def shipped_food_list() -> FoodList:
    """Everyday foods of the world. A food's code is its main name."""
    with SHIPPED.open(encoding="utf-8", newline="") as file:  # The checks for users' files would slow every start.
        return FoodList(tuple(Food(**row) for row in csv.DictReader(file)))


@cache
def common_names() -> list[str]:
    """The fixed set of names against which photos and other names are read. Fitted weights depend on it."""
    return Path(__file__).with_name("common_names.txt").read_text(encoding="utf-8").splitlines()


def read_aliases(path: str | Path) -> dict[str, str]:
    """The diary's label for each name, by the name's `food_key`. With no header, the columns are `name,label`."""
    path, problems = Path(path).expanduser(), Problems()
    aliases: dict[str, str] = {}
    with about_file(path, problems):
        for row in alias_rows(path, problems):
            name, label = row.cells["name"], row.cells["label"]
            if not (food_key(name) and food_key(label)):
                problems.add(path, row.number, "expected two cells, as in `Apple pie,grandma's pie`")
            elif food_key(earlier := aliases.setdefault(food_key(name), label)) != food_key(label):
                problems.add(path, row.number, f"{name!r} is already an alias of {earlier!r}")
    problems.raise_any()
    return aliases


def _clash(first: Food, code: str | None) -> str | None:
    if first.code and code and food_key(first.code) != food_key(code):
        return f"{first.name!r} has two codes, {first.code!r} and {code!r}. Give each food a name of its own"
    return None
