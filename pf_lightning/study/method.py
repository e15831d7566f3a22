"""Giving a study another food list, classifier or encoder. Every label stays."""

from dataclasses import replace
from pathlib import Path

from torch import Tensor

from pf_lightning.core.errors import InputError
from pf_lightning.core.meal import PhotoFile
from pf_lightning.data.inspection import inspect_photos
from pf_lightning.data.problems import Problems
from pf_lightning.encoders import Embedder
from pf_lightning.files.terminal import say
from pf_lightning.personalizer.recipe import Configs, Options
from pf_lightning.study.meals import Meals, StudyMeal
from pf_lightning.study.names import Names
from pf_lightning.study.predictor import Predictor, load_method


def change_method(
    meals: Meals,
    predictor: Predictor,
    config: Configs | None,
    options: Options,
    reembed: bool = False,
    skip_bad_photos: bool = False,
) -> None:
    database, old = meals.database, predictor.stored
    prepared, new = load_method(config, options, old, str(database.path))
    try:
        prepared.embedder.require_space(old.space, str(database.path), old.encoder_name)
        features, new = None, replace(new, space=old.space)
    except InputError as error:
        if not reembed:
            raise InputError(f"{error}. To move the study to this encoder, use reembed") from None
        features = _embed(before := meals.where(), prepared.embedder, skip_bad_photos)
    with database.transaction(write=new != old):
        if new != old:
            if features is not None:
                if [meal.id for meal in before] != [meal.id for meal in meals.where()]:
                    raise InputError(f"{database.path} gained or lost photos meanwhile: run this again")
                database.run("DELETE FROM features")
                database.run("DELETE FROM verdicts")
                meals.tally.clear()
            database.store_method(new)
            was, now = Names(database, old), Names(database, new)
            for meal in meals.where():
                changed = replace(meal, foods=tuple(dict.fromkeys(_relisted(food, was, now) for food in meal.foods)))
                if changed != meal or meal.id in (features or ()):
                    meals.update(meal, changed, (features or {}).get(meal.id), undoable=False)
            meals.tally.sum_up()
        predictor.choice = (config, options)


def _relisted(food: str, was: Names, now: Names) -> str:
    """A food follows its name into a new list, or failing that its code."""
    code = was.food(food).code
    return now.food(code if code and not now.food(food).code and now.food(code).code else food).name


def _embed(meals: list[StudyMeal], embedder: Embedder, skip_bad_photos: bool) -> dict[int, Tensor]:
    inspected, problems, photos = inspect_photos(path for meal in meals if (path := meal.path)), Problems(), {}
    for meal in meals:
        photo = inspected.get(path := meal.path or Path(meal.person))
        if isinstance(photo, PhotoFile) and not set(photo.hashes).isdisjoint(meal.photo.hashes):
            photos[meal.id] = photo
        else:
            cause = "is now another photo" if isinstance(photo, PhotoFile) else str(photo or "a meal has no photo file")
            problems.add(path, 0, cause.removeprefix(f"{path}: "))
    if problems.found and not skip_bad_photos:
        cure = "If the photos have moved, add their folder first. `data.skip_bad_photos` true keeps only these labels"
        raise InputError("\n".join([*problems.shown(), cure]))
    for line in problems.shown():
        say(f"skipped {line}", stderr=True)
    features = dict(embedder.looks(list(photos.values())))
    return {number: features[photo.digest] for number, photo in photos.items()}
