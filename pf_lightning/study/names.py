"""What a study calls each food: by the food list, by its first spelling, and by the renames so far."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, lru_cache

from rapidfuzz import fuzz, process

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.data.vocabulary import Food, FoodList, shipped_food_list
from pf_lightning.files.spreadsheet import unguard_cell
from pf_lightning.personalizer.inputs import checked_foods
from pf_lightning.personalizer.state import State
from pf_lightning.personalizer.suggestions import Suggestion, Suggestions
from pf_lightning.study.database import Database

_NUMBER = re.compile(r"0*(\d+?)(?:[.,](\d*?)0*)?")
# As in 1.2E+11, 01/11/2024, 01. Nov and Nov-01, but not 7 Up.
_NUMBER_OR_DATE = re.compile(r"\d[-\d.,:/ ]*(E[-+]?\d+|[-./] ?[^\W\d]{3}[-\d./ ]*)?|[^\W\d]{3}[-. ]\d\d")
_LEAST_LIKENESS = 75


def as_saved(text: str) -> str:
    """The same for a text and for what a spreadsheet makes of it if it is a number, such as 007 or 1.10."""
    key = food_key(text)
    return f"{found[1]}.{found[2] or ''}" if (found := _NUMBER.fullmatch(key)) else key


class Names:
    """It remembers what it has looked up, so it serves for one transaction."""

    def __init__(self, database: Database, method: State) -> None:
        self._database, self._aliases, self.closed = database, method.aliases, method.closed_list
        self._list: FoodList | None = method.food_list
        self._spellings: dict[str, str] = {}

    def food(self, label: str) -> Food:
        """The name that is stored for a label, and its code."""
        if found := self.listed(label):
            return found
        if (key := food_key(label)) not in self._spellings:
            self._spellings[key] = self._in_use(key) or label
        return Food(self._spellings[key])

    def listed(self, label: str) -> Food | None:
        return self._list.find(label, self._aliases) if self._list else None

    def written(self, label: str) -> str:
        """As a sheet has it."""
        food = self.food(label)
        return food.code or food.name

    def checked(self, labels: Iterable[str]) -> tuple[str, ...]:
        """Foods from before the list was closed may stay."""
        foods = tuple(dict.fromkeys(self.food(label).name for label in labels))
        for food in foods if self.closed else ():
            if self._list and (refusal := self._list.refusal(food, self._aliases)) and not self._in_use(food_key(food)):
                raise InputError(refusal)
        return foods

    def is_stranger(self, food: str) -> bool:
        """Whether the study has a food list, and this food is neither on it nor in any photo so far."""
        return self._list is not None and not self._is_known(food)

    def read(self, cell: str) -> str:
        """A label in a table, in which a spreadsheet may have taken a code for a number or a date."""
        if not self._is_known(cell) and self._is_known(unguard_cell(cell)):  # from a CSV file saved as a workbook
            cell = unguard_cell(cell)
        if self._is_known(cell) or not _NUMBER_OR_DATE.fullmatch(cell):
            return self.renamed(cell)
        alike = {self.food(code).name for code in self._codes if as_saved(code) == as_saved(cell)}
        if len(alike) == 1:
            return self.renamed(alike.pop())
        if alike or (self._list and any(code for _, code in self._list.entries)):
            raise InputError(
                f"label {cell!r} is not a code of the food list. A spreadsheet changes codes that look like numbers "
                "or dates in a CSV file: write the food's name, or work in an .xlsx file"
            )
        return self.renamed(cell)

    def renamed(self, label: str) -> str:
        """A rename holds for suggestions and tables too, until someone gives a photo the old name again."""
        name = self.food(label).name
        for _, old, new in self.renames:
            if food_key(old) == food_key(name) and (food_key(old) == food_key(new) or not self._in_use(food_key(old))):
                name = self.food(new).name if self.listed(new) or self._in_use(food_key(new)) else new
        return name

    def suggested(self, suggestions: Suggestions, top_k: int | None = None) -> Suggestions:
        """Under the study's names. Foods that were merged are one."""
        merged: dict[str, Suggestion] = {}
        for one in suggestions:
            name = self.renamed(one.label)
            if name not in merged:
                merged[name] = Suggestion(name, one.probability, one.score, *self.listed(name) or ())
            elif one.probability is not None:
                both = min(1.0, merged[name].score + one.probability)
                merged[name] = replace(merged[name], probability=both, score=both)
        foods = sorted(merged.values(), key=lambda one: -one.score)[:top_k]
        return Suggestions(tuple(foods), suggestions.unknown, self.meal(suggestions))

    def meal(self, suggestions: Suggestions) -> tuple[str, ...]:
        return checked_foods(list(map(self.renamed, suggestions.meal))) if suggestions.meal else ()

    def search(self, text: str, count: int = 8) -> list[tuple[Food, str]]:
        """The foods with a name, a synonym or a code most like `text`, each with the one that matched."""
        wanted, uses = _plain(text), self.uses
        foods = self._list or shipped_food_list()
        names = [*uses, *foods.names, *(code for _, code in (self._list.entries if self._list else ()) if code)]
        words, plain, found = wanted.split(), list(map(_plain, names)), []
        for name, own in zip(names, plain, strict=True):
            if words and all(word in own for word in words):
                starts = all(f" {word}" in f" {own}" for word in words)
                used = self.food(name).name in uses if self._list else name in uses
                found.append(((own != wanted, not starts, not used, not own.startswith(wanted), len(own)), name))
        alike = process.extract(wanted, plain, scorer=fuzz.ratio, limit=count, score_cutoff=_LEAST_LIKENESS)
        best: dict[str, tuple[Food, str]] = {}
        for name in [name for _, name in sorted(found)] + [names[place] for *_, place in alike]:
            if len(best) < count:
                best.setdefault(foods.key(name), (self.food(name), name))
        return list(best.values())

    @cached_property
    def uses(self) -> dict[str, int]:
        """How many photos have each food."""
        return dict(self._database.rows("SELECT label, uses FROM foods ORDER BY key"))

    @cached_property
    def renames(self) -> list[tuple[int, str, str]]:
        """The step, the old name and the new name, oldest first."""
        return self._database.rows("SELECT id, old_name, new_name FROM steps WHERE old_name IS NOT NULL ORDER BY id")

    @cached_property
    def _codes(self) -> list[str]:
        return [*self.uses, *(code or name for name, code in (self._list.entries if self._list else ()))]

    def _is_known(self, label: str) -> bool:
        return bool(self.listed(label) or self._in_use(food_key(label)))

    def _in_use(self, key: str) -> str | None:
        return self._database.value("SELECT label FROM foods WHERE key = ?", key)


@lru_cache(maxsize=1 << 16)
def _plain(text: str) -> str:
    """Without accents or punctuation, which people leave out when they search."""
    letters = (one for one in unicodedata.normalize("NFD", food_key(text)) if not "\u0300" <= one <= "\u036f")
    return " ".join(re.sub(r"[,;()/]", " ", "".join(letters)).split())
