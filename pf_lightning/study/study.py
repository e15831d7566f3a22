"""The Study."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self, Unpack, get_args

from torch import Tensor

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.core.meal import PhotoFile
from pf_lightning.data.options import DataOptions
from pf_lightning.data.people import natural_order, person_name, read_people
from pf_lightning.data.problems import diary_problems
from pf_lightning.encoders import Embedder
from pf_lightning.encoders.names import erase_names
from pf_lightning.files.cache import erase
from pf_lightning.files.folders import require_free
from pf_lightning.files.spreadsheet import require_table_name, write_table
from pf_lightning.files.terminal import listed
from pf_lightning.personalizer import Embedding, LearntRecord, Personalizer, Suggestions
from pf_lightning.personalizer.container import pack
from pf_lightning.personalizer.embedding import PhotoSource, embed_all
from pf_lightning.personalizer.inputs import check_top_k, checked_foods, checked_key, checked_label, checked_time
from pf_lightning.personalizer.person import Foods
from pf_lightning.personalizer.recipe import Configs, Options
from pf_lightning.personalizer.state import STATE, read_state
from pf_lightning.study.adding import Added, Plan, withdrawal_markers
from pf_lightning.study.database import Database
from pf_lightning.study.guesses import Guesses
from pf_lightning.study.meals import Meals, Origin, StudyMeal
from pf_lightning.study.method import change_method
from pf_lightning.study.names import Names
from pf_lightning.study.predictor import Predictor, load_method
from pf_lightning.study.sheet import Edit, read_sheet, table_of
from pf_lightning.study.sources import Arrival, holds_tables, passed_over, read_folder, read_meals

Person = str | int


class Study:
    """Many people's meals in one file, which is made if it is missing. Threads may share one, and processes the file.

    Args:
        path: The file.
        config: As for a `Personalizer`; by default the study's own method, or for a new one `personal_open`.
        **options: As for a `Personalizer`. The study keeps what a state keeps. Another encoder needs `reembed`.
    """

    def __init__(self, path: str | Path, config: Configs | None = None, **options: Unpack[Options]) -> None:
        self.path = Path(path).expanduser()
        is_new = not self.path.exists() or (self.path.is_file() and not self.path.stat().st_size)
        self.database = Database(self.path, load_method(config, options)[1] if is_new else None)
        self.table = Meals(self.database)
        self._predictor = Predictor(self.table, config, options)
        self.guesses = Guesses(self.table, self._predictor)
        if not is_new and (config or any(value is not None for value in options.values())):
            try:
                change_method(self.table, self._predictor, config, options)
            except BaseException:
                self.database.close()
                raise

    @property
    def embedder(self) -> Embedder:
        """The shared encoder, which is loaded on first use."""
        return self._predictor.prepared.embedder

    def people(self) -> dict[str, int]:
        """Each one's number of photos."""
        rows = self.database.rows("SELECT person, count(*) FROM meals GROUP BY person")
        return dict(sorted(rows, key=lambda row: natural_order(row[0])))

    def meals(self, person: Person | None = None) -> list[StudyMeal]:
        """Everyone's or one person's, in the order of adding."""
        return self.table.where() if person is None else self.table.where("person = ?", self._member(person))

    def unreviewed(self) -> list[StudyMeal]:
        return self.table.where("origin IS NULL")

    def meal(self, meal: int) -> StudyMeal:
        return self.table.find(meal)

    def names(self) -> Names:
        return Names(self.database, self._predictor.stored)

    def add(
        self,
        source: str | Path,
        person: Person | None = None,
        overwrite: bool = False,
        restore_withdrawn: bool = False,
        **options: Any,
    ) -> Added:
        """Take what is new or corrected in a folder of photos, a diary or an exported sheet.

        Args:
            source: A folder has a subfolder a person, or is one person's.
            person: Whose all the photos are.
            overwrite: A table's label replaces a later answer too.
            restore_withdrawn: Also take the photos of someone who has withdrawn.
            **options: Those of `data`, such as `columns`.
        """
        path, data = Path(source).expanduser(), DataOptions(**options)
        name, problems = None if person is None else _name(person), diary_problems(data.all_problems)
        if not path.exists():
            raise InputError(f"{path}: no such folder or file")
        if path.is_dir() and not holds_tables(path):
            name = name or next((one for one in self.people() if one == person_name(path.resolve().name)), None)
            added = self._take([], read_folder(path, name, data), data, overwrite, restore_withdrawn)
            return replace(added, skipped=added.skipped + passed_over(path))
        sheet = read_sheet(path, self.table, data, problems) if path.is_file() else None
        edits, people = sheet or ([], read_people(path, data, problems, required=["image"]))
        if name and len(people) > 1:
            raise InputError(f"{path} has several people ({listed(people)}), so it takes no `person`")
        arrivals = list(read_meals({name or own: rows for own, rows in people.items()}, data, problems))
        return self._take(edits, arrivals, data, overwrite, restore_withdrawn)

    def add_state(self, person: Person, state: Personalizer | str | Path | bytes) -> Added:
        """Take the records of a `Personalizer`, or of a saved one, as this person's meals."""
        saved, features, source = read_state(state.to_bytes() if isinstance(state, Personalizer) else state)
        embedder = self.embedder
        embedder.require_space(saved.space, source, saved.encoder_name)
        if not all(map(embedder.could_give, features)):
            raise STATE.damaged(source, "its features are not the encoder's length")
        meals = (
            StudyMeal(r.photo, r.foods, r.eaten_at, _name(person), (), "typed", r.time_from_exif) for r in saved.records
        )
        given = {record.photo.digest: own for record, own in zip(saved.records, features, strict=True)}
        return self._take([], [Arrival(meal, (Path(source), 0)) for meal in meals], DataOptions(), False, False, given)

    def add_photo(self, person: Person, photo: PhotoSource, eaten_at: datetime | str | None = None) -> StudyMeal:
        """A new meal with no label yet. Only a photo that is given as a path can be shown or embedded again."""
        name, time, embedding = _name(person), checked_time(eaten_at), self.embed(photo)
        paths = (Path(photo).parent.resolve() / Path(photo).name,) if isinstance(photo, str | Path) else ()
        from_exif = embedding.taken_at if eaten_at is None else None
        meal = StudyMeal(embedding.photo, (), time or from_exif, name, paths, time_from_exif=from_exif is not None)
        with self._changing():
            return self.table.insert(meal, embedding.features_under(self.embedder))

    def embed(self, photo: PhotoSource) -> Embedding:
        return embed_all(self.embedder, [photo])[0]

    def suggest(self, meal: StudyMeal | int, top_k: int | None = 5) -> Suggestions:
        """From all the labels so far, but for the meal's own."""
        check_top_k(top_k)
        with self.database.lock:
            found = self.meal(meal.id if isinstance(meal, StudyMeal) else meal)
            if (features := self.table.features("id = ?", found.id).get(found.id)) is None:
                return Suggestions((), 1.0)
            scores = self._predictor.scores(found.person, features, found.eaten_at, found.id if found.taught else None)
            names = self.names()
            return names.suggested(Suggestions.of(scores, top_k and top_k + len(names.renames), lambda _: None), top_k)

    def answer(self, meal: StudyMeal | int, foods: Foods, origin: Origin = "typed") -> int:
        """Give a meal its foods, or with `[]` say that it shows none. Returns the step, for `undo`.

        Given the meal and not its id, it raises `Conflict` if someone else has changed the meal since it was read.
        """
        return self.answer_all([meal], foods, origin)

    def answer_all(self, meals: Iterable[StudyMeal | int], foods: Foods, origin: Origin = "bulk") -> int:
        """`answer` for many meals in one step."""
        if origin not in get_args(Origin):
            raise InputError(f"origin is one of {', '.join(get_args(Origin))}, not {origin!r}")
        labels = () if foods in ([], ()) else checked_foods(foods)
        with self._changing():
            labels = self.names().checked(labels)
            for meal in {found.id: found for found in map(self.table.find, meals)}.values():
                self.table.update(meal, replace(meal, foods=labels, origin=origin, sheet=None))
            return self.table.step()

    def rename(self, old: str, new: str) -> int:
        """Rename a food in every meal and suggestion, or merge it into another. Returns the step, for `undo`."""
        with self._changing():
            names = self.names()
            old, new = names.food(checked_label(old)).name, checked_label(new)
            if old not in names.uses:
                raise InputError(f"no photo has the food {old!r}")
            new = new if food_key(old) == food_key(new) and not names.food(new).code else names.checked([new])[0]
            for meal in self.table.having(old):
                foods = [new if food_key(food) == food_key(old) else food for food in meal.foods]
                self.table.update(meal, replace(meal, foods=checked_foods(foods), sheet=None))
            step = self.table.step()
            self.database.run("UPDATE steps SET old_name = ?, new_name = ? WHERE id = ?", old, new, step)
            return step

    def undo(self, step: int | None = None) -> list[StudyMeal]:
        """Take back an answer, a rename or a table's corrections; by default the latest. Returns the meals restored."""
        with self._changing():
            if (step := step or self.database.value("SELECT max(id) FROM steps")) is None:
                raise InputError("there is nothing to undo")
            before = self.names().uses
            restored = self.table.undo(step)
            self._forget(before)  # Nothing now says whose they were, so a withdrawal would miss them.
            return restored

    def export(self, out: str | Path, overwrite: bool = False) -> int:
        """Write a .xlsx, .csv or .tsv sheet with a row for each food of each photo. Returns the number of rows."""
        out = Path(out).expanduser()
        if out.exists() and out.samefile(self.path):
            raise InputError(f"`out` {out} is the study itself")
        require_table_name(out)
        require_free(out, overwrite)
        self.guesses.bring_up_to_date(self.unreviewed())
        with self.database.transaction():
            guesses = {number: guess.suggestions for number, guess in self.guesses.held().items()}
            table = table_of(self.meals(), guesses, self.names(), out.resolve().parent)
        require_free(out, overwrite)  # again, as suggesting may have taken long
        write_table(out, table)
        return len(table)

    def personalizer(self, person: Person) -> Personalizer:
        """A copy of what the person's meals teach, which goes its own way from here."""
        config, options = self._predictor.in_force
        with self.database.transaction():
            lessons = self._predictor.lessons(self._member(person))
        records = [
            LearntRecord(meal.photo, meal.foods, meal.eaten_at, number, None, meal.time_from_exif)
            for number, (meal, _) in enumerate(lessons, 1)
        ]
        state = replace(self._predictor.stored, records=records, next_id=len(records) + 1)
        packed = pack(STATE, state, [features for _, features in lessons], self.embedder.encoder.dim)
        return Personalizer.load(packed, config, **options)

    def remove(self, meal: StudyMeal | int) -> None:
        """Delete one meal from the file and from the cache."""
        with self._changing():
            self._erase([self.table.find(meal)])

    def withdraw(self, person: Person) -> list[Path]:
        """Delete a person from the file, the cache and everyone's suggestions. Returns their photos, which stay."""
        with self._changing():
            self._erase(meals := self.meals(person))
            for marker in withdrawal_markers(meals):
                self.database.run("INSERT OR IGNORE INTO withdrawn VALUES (?)", marker)
        self.database.run("VACUUM")  # Deleted rows are zeroed, but a page that was split may still hold a copy.
        return list(dict.fromkeys(path for meal in meals if (path := meal.path)))

    def reembed(self, config: Configs | None = None, skip_bad_photos: bool = False, **options: Unpack[Options]) -> None:
        """Move to another encoder. With `skip_bad_photos`, a meal whose photo is lost keeps only its label."""
        change_method(self.table, self._predictor, config, options, reembed=True, skip_bad_photos=skip_bad_photos)

    def close(self) -> None:
        try:
            self.guesses.save()
        finally:
            self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        people = self.people()
        return f"<Study {self.path}, {len(people)} people, {sum(people.values())} photos>"

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self.database.transaction(write=True):
            yield
            self.table.tally.sum_up()

    def _member(self, person: Person) -> str:
        if not self.database.value("SELECT 1 FROM meals WHERE person = ? LIMIT 1", name := _name(person)):
            raise InputError(f"{self.path} has no person {name!r}. The people are: {listed(self.people())}")
        return name

    def _take(
        self,
        edits: Sequence[Edit],
        arrivals: Sequence[Arrival],
        data: DataOptions,
        overwrite: bool,
        restore: bool,
        given: Mapping[str, Tensor] | None = None,
    ) -> Added:
        """Photos are embedded outside any transaction, so the plan is made again once they are."""
        features, epoch = dict(given or {}), self.database.clock.reset
        while True:
            with self._changing():
                if self.database.clock.reset != epoch:
                    raise InputError(f"{self.path} lost a person or changed its method meanwhile: add this again")
                plan = Plan(self.table, self.names(), overwrite, problems := diary_problems(data.all_problems))
                plan.take_edits(edits)
                plan.take_arrivals(arrivals, self.people(), restore)
                problems.raise_any()
                if not (unseen := [p for p in plan.unseen if p.digest not in features and isinstance(p, PhotoFile)]):
                    plan.carry_out(features)
                    return plan.added
            features |= self.embedder.looks(unseen, data.num_workers)

    def _erase(self, meals: Sequence[StudyMeal]) -> None:
        labels = {food for meal in meals for foods in (meal.foods, *self.table.earlier_foods(meal)) for food in foods}
        self.table.remove(meals)
        self._forget(labels)
        erase([known for meal in meals for known in meal.photo.hashes])

    def _forget(self, labels: Iterable[str]) -> None:
        """Erase the vectors of those that are neither listed nor in use. A withdrawal must not need the encoder."""
        loaded, names = self._predictor.loaded, self.names()
        forget = loaded.embedder.embed_names.forget if loaded else erase_names
        forget([label for label in labels if not names.listed(label)], names.uses)


def _name(person: object) -> str:
    if not (name := person_name(checked_key(person) or "")):
        raise InputError("a person needs a name")
    return checked_label(name)
