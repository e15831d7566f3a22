"""What the review page asks for. A photo is named by its meal's id, and never by a path."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Response

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.data.photos import decode_photo, read_photo_file
from pf_lightning.study.meals import StudyMeal
from pf_lightning.study.names import Names
from pf_lightning.study.review import Review
from pf_lightning.study.sources import file_name

Json = dict[str, Any]
_SIDES = {"small": 320, "large": 960}  # the short side, in pixels
_SIMILAR, _UPCOMING, _TILES = 4, 3, 24


@dataclass
class Seen:
    """A meal as the page last read it."""

    id: int
    revision: int


Foods = Annotated[list[str], Body(embed=True)]
Number = Annotated[int, Body(embed=True, ge=0, lt=2**63)]
Text = Annotated[str, Body(embed=True)]


def routes(review: Review) -> APIRouter:
    """Each request holds the lock throughout, so that guessing in the background delays it only once."""
    router, study, lock = APIRouter(), review.study, review.study.database.lock

    def as_seen(seen: Seen) -> StudyMeal:
        return study.table.find(replace(study.meal(seen.id), revision=seen.revision))

    def card(meal: StudyMeal | None) -> Json:
        if meal is None:
            return {"meal": None, **progress()}
        suggestions, names = review.suggestions(meal), study.names()
        shown = _meal(meal, names) | {
            "suggestions": [_food(one.label, names) | {"probability": one.probability} for one in suggestions],
            "suggested": [_food(food, names) for food in suggestions.meal],
            "similar": [_meal(one, names) for one in review.similar(meal, _SIMILAR)],
        }
        return {"meal": shown, **progress()}

    @router.get("/progress")
    def progress() -> Json:
        with lock:
            upcoming = [meal.id for meal in review.upcoming(_UPCOMING + 1)]
            return {"progress": asdict(review.progress()) | {"study": file_name(study.path), "upcoming": upcoming}}

    @router.get("/next")
    def next_card() -> Json:
        with lock:
            return card(review.next())

    @router.get("/meals/{number}")
    def meal_card(number: int) -> Json:
        with lock:
            return card(study.meal(number))

    @router.post("/answer")
    def answer(meal: Seen, foods: Foods, origin: Annotated[Literal["typed", "confirmed"], Body()]) -> Json:
        """It says that the answer is saved even if the next photo then fails."""
        with lock:
            saved = {"step": review.answer(as_seen(meal), foods, origin)}
            try:
                return saved | next_card()
            except InputError, OSError:
                return saved

    @router.post("/skip")
    def skip(meal: Number) -> Json:
        with lock:
            review.skip(meal)
            return next_card()

    @router.post("/undo")
    def undo(step: Number) -> Json:
        with lock:
            return {"restored": [meal.id for meal in study.undo(step)], **progress()}

    @router.post("/search")
    def search(text: Text) -> Json:
        with study.database.transaction():
            names = study.names()
            found = [_food(food.name, names) | {"matched": matched} for food, matched in names.search(text)]
            known = food_key(names.food(text).name) in {food_key(one["name"]) for one in found}
            return {"foods": found, "new": None if known or names.closed or not food_key(text) else text.strip()}

    @router.post("/groups")
    def groups(foods: Foods) -> Json:
        """All the groups, and the photos of the one with these foods or else of the largest."""
        with lock:
            (found, chosen), names = review.grid(tuple(foods), _TILES), study.names()
            return progress() | {
                "groups": [
                    {"foods": [_food(food, names) for food in key], "photos": len(own)} for key, own in found.items()
                ],
                "chosen": chosen,
                "tiles": [_meal(meal, names) | {"sure": sure} for meal, sure in found.get(chosen, [])[:_TILES]],
            }

    @router.post("/bulk")
    def bulk(meals: list[Seen], foods: Foods, doubted: Annotated[list[int], Body()]) -> Json:
        with lock:
            step = study.answer_all([as_seen(meal) for meal in meals], foods) if meals else None
            review.doubt(doubted)
            return {"step": step}

    @router.get("/foods")
    def foods_in_use() -> Json:
        with lock:
            names = study.names()
            return progress() | {
                "foods": [_food(name, names) | {"photos": uses} for name, uses in names.uses.items()],
                "renames": [{"step": step, "old": old, "new": new} for step, old, new in reversed(names.renames)],
            }

    @router.post("/labelled")
    def labelled(food: Annotated[str | None, Body(embed=True)] = None) -> Json:
        """The photos that have this food, or that were said to show none. The latest answers come first."""
        with lock:
            table, names = study.table, study.names()
            meals: Sequence[StudyMeal] = table.having(food) if food else table.where("origin NOT NULL AND foods = '[]'")
            return {"tiles": [_meal(meal, names) for meal in sorted(meals, key=lambda meal: -meal.revision)]}

    @router.post("/rename")
    def rename(old: Text, new: Text) -> Json:
        with lock:
            return {"step": study.rename(old, new), "name": study.names().food(new.strip()).name}

    @router.get("/photos/{number}/{size}")
    def photo(number: int, size: Literal["small", "large"]) -> Response:
        return Response(_jpeg(study.meal(number), _SIDES[size]), media_type="image/jpeg")

    return router


def _food(label: str, names: Names) -> Json:
    return names.food(label)._asdict()


def _meal(meal: StudyMeal, names: Names) -> Json:
    return {
        **{name: getattr(meal, name) for name in ("id", "revision", "person", "origin")},
        "eaten_at": meal.eaten_at and meal.eaten_at.isoformat(),
        "file": file_name(meal.path or ""),
        "foods": [_food(food, names) for food in meal.foods],
    }


def _jpeg(meal: StudyMeal, side: int) -> bytes:
    """Upright, in a format that every browser shows, and without the metadata."""
    if (path := meal.path) is None:
        raise InputError("this meal was added without its photo")
    content, encoded = read_photo_file(path), io.BytesIO()
    if not hashlib.sha256(content).hexdigest().startswith(meal.photo.digest):
        raise InputError(f"{file_name(path)} has changed since it was added")
    decode_photo(content, file_name(path), side).save(encoded, "JPEG", quality=88)
    return encoded.getvalue()
