"""Where a method goes wrong: the commonest confusions, and one person's photos in order."""

import base64
import io
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import pandas as pd

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.experiments.scores import food_lists
from pf_lightning.report.comparison import Comparison
from pf_lightning.report.naming import called
from pf_lightning.report.rows import Row

_CONFUSIONS_SHOWN = 10
_THUMBNAIL_SIDE = 96


@dataclass(frozen=True)
class Confusion:
    """`first_time` counts the mistakes made on a photo with a food that the person had not logged before."""

    label: str
    prediction: str
    times: int
    first_time: int


@dataclass(frozen=True)
class Timeline:
    """A person's first records under the first seed. `thumbnails` has a data URI for each readable `image`."""

    row: Row
    person: str
    records: pd.DataFrame
    thumbnails: dict[str, str]

    @property
    def missing(self) -> int:
        return int((~self.records["image"].isin(self.thumbnails.keys())).sum())


def confusions(predictions: pd.DataFrame) -> list[Confusion]:
    """In a meal, each food that was missed counts as taken for each that was predicted wrongly."""
    wrong, found = predictions[predictions["f1"] < 1], dict[tuple[str, str], Confusion]()
    for *meals, new in zip(
        food_lists(wrong["foods"]), food_lists(wrong["predicted_foods"]), wrong["first_time"], strict=True
    ):
        eaten, guessed = ({food_key(food): food for food in meal} for meal in meals)
        for food, guess in product(eaten.keys() - guessed.keys(), guessed.keys() - eaten.keys()):
            so_far = found.get((food, guess), Confusion(eaten[food], guessed[guess], 0, 0))
            found[food, guess] = replace(so_far, times=so_far.times + 1, first_time=so_far.first_time + new)
    return [found[pair] for pair in sorted(found, key=lambda pair: (-found[pair].times, pair))[:_CONFUSIONS_SHOWN]]


def timeline(
    comparison: Comparison, person: str | None, method: str | None, most: int, photos: bool
) -> Timeline | None:
    """By default the most accurate row on the most people, and its median person, as a typical case."""
    for block in comparison.blocks:
        rows = called(block.rows, method or "*")
        if rows and person in (None, *block.people):
            row = max(rows, key=lambda row: (len(row.accuracy), row.by_person.mean()))
            if person is None:
                person = str(row.by_person.sort_values(kind="stable").index[(len(row.by_person) - 1) // 2])
            records = row.seeds[0][row.seeds[0]["person"] == person].head(most)
            records = records.assign(meal=food_lists(records["predicted_foods"]))
            images = records["image"].unique() if photos else []
            thumbnails = {
                image: uri for image in images if (uri := _thumbnail(Path(row.run.summary.diary.path).parent / image))
            }
            return Timeline(row, person, records, thumbnails)
    return None


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _thumbnail(path: Path) -> str | None:
    """Encoded afresh, so that it carries none of the photo's metadata."""
    from PIL import ImageOps

    from pf_lightning.data.photos import load_photo  # Registers every decoder, which a table does not need.

    try:
        photo = load_photo(path, min_side=_THUMBNAIL_SIDE)
    except InputError:
        return None
    content = io.BytesIO()
    ImageOps.fit(photo, (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE)).save(content, "JPEG", quality=70)
    return data_uri(content.getvalue(), "jpeg")
