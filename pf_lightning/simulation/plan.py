"""Sharing a collection between the scored diary, the tuning diary and the base set, before any photo is opened."""

from dataclasses import dataclass, field
from pathlib import Path

from pf_lightning.simulation.chain import Growth, Shortage, grow, name_classes
from pf_lightning.simulation.settings import Settings
from pf_lightning.simulation.short_patterns import Patterns, generate_short_patterns

Listing = dict[str, list[Path]]
SCORED, TUNING = "patterns.csv", "tuning.csv"

# Photos are enough for a diary while at most this share of its records is diverted from a class that ran out.
MOST_DIVERTED = 0.05
_LEAST_BASE_PHOTOS = 5


@dataclass(frozen=True)
class PlannedDiary:
    growth: Growth
    listing: Listing

    def shortage(self) -> str:
        foods = [food for food, _ in self.growth.diverted.most_common()]
        return (
            f"{self.growth.diverted_share:.1%} of records went to another food when a class ran out: "
            f"{name_classes(foods, _supply(self.listing))}"
        )


@dataclass
class Plan:
    """Each diary's foods, and the files that it and the base set may take, of which they share none.

    Attributes:
        left_out: Why a part was not made.
    """

    diaries: dict[str, PlannedDiary]
    base: Listing
    left_out: dict[str, str] = field(default_factory=dict)


def make_plan(listing: Listing, survey: Patterns | None, settings: Settings) -> Plan:
    """The scored diary comes first: the tuning diary, then the base set, is left out if it would leave too little."""
    left_out = {}
    base, rest = _split(listing, {food: _base_count(len(paths), settings) for food, paths in listing.items()})
    if settings.base_photos and len(base) < 2:
        left_out["base/"] = "fewer than two classes have photos to spare"
        base, rest = {}, listing
    if settings.tuning_people:
        tuning, scored = _split(rest, {food: len(paths) // 2 for food, paths in rest.items()})
        try:
            diaries = {
                SCORED: _require_enough(_plan_diary("p", settings.people, scored, survey, settings)),
                TUNING: _require_enough(_plan_diary("t", settings.tuning_people, tuning, None, settings)),
            }
            return Plan(diaries, base, left_out)
        except Shortage as shortage:
            left_out[TUNING] = f"with the photos halved between two diaries, {shortage}"
    if base:
        try:
            diary = _require_enough(_plan_diary("p", settings.people, rest, survey, settings))
            return Plan({SCORED: diary}, base, left_out)
        except Shortage as shortage:
            left_out["base/"] = f"with its photos set aside, {shortage}"
    return Plan({SCORED: _plan_diary("p", settings.people, listing, survey, settings)}, {}, left_out)


def _base_count(photos: int, settings: Settings) -> int:
    spare = photos // 5
    return min(spare, settings.base_photos) if spare >= min(_LEAST_BASE_PHOTOS, settings.base_photos) else 0


def _split(listing: Listing, counts: dict[str, int]) -> tuple[Listing, Listing]:
    taken = {food: paths[: counts[food]] for food, paths in listing.items() if counts[food]}
    return taken, {food: paths[counts[food] :] for food, paths in listing.items()}


def _supply(listing: Listing) -> dict[str, int]:
    return {food: len(paths) for food, paths in listing.items() if paths}


def _plan_diary(
    prefix: str, people: int, listing: Listing, survey: Patterns | None, settings: Settings
) -> PlannedDiary:
    supply = _supply(listing)
    if not supply:
        raise Shortage("no class has a photo that can be used")
    short = survey or generate_short_patterns(prefix, people, supply, settings)
    return PlannedDiary(grow(short, supply, settings), listing)


def _require_enough(diary: PlannedDiary) -> PlannedDiary:
    if diary.growth.diverted_share > MOST_DIVERTED:
        raise Shortage(diary.shortage())
    return diary
