"""Opening as many of a collection's photos as a plan needs, and no more."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pf_lightning.core.errors import InputError
from pf_lightning.core.meal import PhotoFile
from pf_lightning.data.copies import Pictures
from pf_lightning.data.inspection import inspect_photos
from pf_lightning.simulation.plan import Listing, Plan, make_plan
from pf_lightning.simulation.settings import Settings
from pf_lightning.simulation.short_patterns import Patterns

Pools = dict[str, list[PhotoFile]]

# At the default styles and spread, this many photos a record leave the keenest eater enough of a favourite style.
_PHOTOS_A_RECORD = 3
_LEAST_PHOTOS_A_STYLE = 4


@dataclass(frozen=True)
class Stock:
    """A plan with photos that decode, no picture among which comes twice.

    Attributes:
        pools: For each diary, the photos that its people choose from.
        rejected: Why a file that was opened is not used.
    """

    plan: Plan
    pools: dict[str, Pools]
    base: Pools
    rejected: dict[Path, str]


def gather(listing: Listing, survey: Patterns | None, settings: Settings) -> Stock:
    """Plan on the counts of files, and again whenever copies or broken files leave a class short of the plan."""
    listing = {
        food: [paths[index] for index in settings.generator("files", food).permutation(len(paths))]
        for food, paths in listing.items()
    }
    opener = _Opener()
    while True:
        usable = {food: [path for path in paths if path not in opener.rejected] for food, paths in listing.items()}
        plan = make_plan(usable, survey, settings)
        opener.pictures = Pictures()
        pools, enough = {}, True
        for name, diary in plan.diaries.items():
            needs, least = diary.growth.most_eaten(), _LEAST_PHOTOS_A_STYLE * settings.styles
            pools[name] = opener.take(diary.listing, {f: max(_PHOTOS_A_RECORD * n, least) for f, n in needs.items()})
            enough &= all(len(pools[name][food]) >= need for food, need in needs.items())
        if enough:
            base = opener.take(plan.base, {food: len(paths) for food, paths in plan.base.items()})
            return Stock(plan, pools, {food: photos for food, photos in base.items() if photos}, opener.rejected)


class _Opener:
    def __init__(self) -> None:
        self.opened: dict[Path, PhotoFile | InputError] = {}
        self.rejected: dict[Path, str] = {}
        self.pictures = Pictures()

    def take(self, listing: Listing, wanted: Mapping[str, int]) -> Pools:
        """The first `wanted` photos of each class that decode and show a picture not yet taken, or all there are."""
        pools: Pools = {food: [] for food in sorted(wanted)}
        waiting = {food: list(listing[food]) for food in pools}
        while batch := [(f, path) for f, paths in waiting.items() for path in paths[: wanted[f] - len(pools[f])]]:
            self.opened |= inspect_photos([path for _, path in batch if path not in self.opened])
            for food, path in batch:
                del waiting[food][0]
                photo = self.opened[path]
                if isinstance(photo, InputError):
                    self.rejected[path] = str(photo)
                elif earlier := self.pictures.find(photo):
                    self.rejected[path] = f"{path}: the same picture as {earlier.path}"
                else:
                    self.pictures.add(photo)
                    pools[food].append(photo)
        return pools
