"""Which photo to check next, and how many of the rest are likely to be wrong."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import torch
import torch.nn.functional as F

from pf_lightning.core.labels import food_key
from pf_lightning.personalizer.suggestions import Suggestions
from pf_lightning.study.guesses import expected_errors
from pf_lightning.study.meals import Origin, StudyMeal
from pf_lightning.study.study import Study
from pf_lightning.study.tally import points_of

_GUESSES_A_KEY_PRESS = 2
_GUESSES_A_PERSON = 4
_OF_THE_SAME_PERSON, _LEAST_PULL = 2.0, 0.01
Groups = dict[tuple[str, ...], list[tuple[StudyMeal, float]]]


@dataclass(frozen=True)
class Progress:
    """Numbers of photos.

    Attributes:
        likely_wrong: Of the unreviewed ones; None under a classifier that gives no probabilities.
        outdated: Those whose suggestions do not yet reflect the latest answer.
    """

    photos: int
    unreviewed: int
    likely_wrong: float | None
    outdated: int


class Review:
    """The queue behind the review page. It holds a short feature of every photo in memory.

    Guessing every photo again after each answer would take minutes. So `next` guesses again only the few least sure,
    and `refresh`, called while the reviewer is looking, those that the latest answers are likeliest to have changed.
    """

    def __init__(self, study: Study) -> None:
        self.study, self._database, self._guesses = study, study.database, study.guesses
        self._meals: dict[int, StudyMeal] = {}
        self._turn: dict[int, int] = {}
        self._turns, self._seen, self._epoch = count(1), -1, (-1, -1)
        self._guesses.bring_up_to_date(study.unreviewed(), only_missing=True)

    def next(self) -> StudyMeal | None:
        """The least sure photo, or None if all are reviewed. Doubted photos come first and skipped ones last."""
        with self._database.lock:
            self._follow()
            for _ in range(_GUESSES_A_KEY_PRESS):
                if not len(queue := self._queue()) or self._is_fresh(queue[0]):
                    break
                self._guess(queue[0])
            return next((self._at(place) for place in self._queue() if self._is_fresh(place)), None)

    def upcoming(self, count: int) -> list[StudyMeal]:
        with self._database.lock:
            self._follow()
            return [self._at(place) for place in self._queue()[:count]]

    def suggestions(self, meal: StudyMeal) -> Suggestions:
        """Up to date. Those for a reviewed photo are made without its own label."""
        with self._database.lock:
            self._follow()
            if meal.origin is not None or meal.id not in self._places:
                return self.study.suggest(meal.id)
            if not self._is_fresh(self._places[meal.id]):
                self._guess(self._places[meal.id])
            return self.study.names().suggested(self._guesses.held()[meal.id].suggestions)

    def answer(self, meal: StudyMeal, foods: Sequence[str], origin: Origin = "confirmed") -> int:
        """`Study.answer`, which also notes whether the guess was right."""
        with self._database.transaction(write=True):
            guess = self._guesses.held().get(meal.id) if meal.origin is None else None
            guessed = self.study.names().meal(guess.suggestions) if guess else ()
            step = self.study.answer(meal, foods, origin)
            if guess:
                right = set(map(food_key, guessed)) == set(map(food_key, self.study.meal(meal.id).foods))
                self._database.run("REPLACE INTO verdicts VALUES (?, ?, ?)", meal.id, guess.sure, right)
            self._guesses.save()
            self._turn.pop(meal.id, None)
            return step

    def skip(self, meal: int) -> None:
        self._turn[meal] = next(self._turns)

    def doubt(self, meals: Iterable[int]) -> None:
        """Their suggestions were seen to be wrong, so they leave the grid for the head of the queue."""
        self._turn |= dict.fromkeys(meals, -1)

    def refresh(self) -> int:
        """Guess a few of one person's photos again. Returns how many, which is 0 once all are up to date."""
        done, person = 0, None
        for _ in range(_GUESSES_A_PERSON):
            with self._database.turn():
                self._follow()
                due = self._outdated() & (True if person is None else self._people == person)
                if not due.any():
                    break
                doubt = 1 - self._sure.clip(0, 1)
                place = int(np.where(due, (self._pull + _LEAST_PULL) * (doubt + _LEAST_PULL), -1).argmax())
                self._guess(place)
                done, person = done + 1, self._people[place]
        if not done:
            self._guesses.save()
        return done

    def progress(self) -> Progress:
        with self._database.transaction():
            self._follow()
            statement = "SELECT sure, was_right FROM verdicts JOIN meals ON id = meal WHERE origin != 'bulk'"
            verdicts = np.array(self._database.rows(statement), float).reshape(-1, 2)
            doubted = np.isin(self._ids, [number for number, turn in self._turn.items() if turn < 0]) & self._open
            guessed = self._open & ~doubted & (self._made >= 0)
            wrong = None
            if all(guess.suggestions.unknown is not None for guess in self._guesses.held().values()):
                share = expected_errors(self._sure[guessed], verdicts) / guessed.sum() if guessed.any() else 1
                wrong = float(doubted.sum() + share * (self._open & ~doubted).sum())
            return Progress(len(self._ids), int(self._open.sum()), wrong, int(self._outdated().sum()))

    def similar(self, meal: StudyMeal, count: int) -> list[StudyMeal]:
        """Photos that were reviewed one by one, the most alike first."""
        with self._database.lock:
            self._follow()
            likeness = (self._points @ self._points[self._places[meal.id]]).numpy()
            ranked = (self._at(place) for place in np.argsort(-likeness) if not self._open[place])
            return [
                one for one, _ in zip((m for m in ranked if m.taught and m.id != meal.id), range(count), strict=False)
            ]

    def grid(self, foods: tuple[str, ...], count: int) -> tuple[Groups, tuple[str, ...]]:
        """`groups`, and the one with these foods or else the largest. Its first `count` guesses are up to date."""
        with self._database.lock:
            while True:
                groups = self.groups()
                chosen = foods if foods in groups else next(iter(groups), ())
                places = (self._places[meal.id] for meal, _ in groups.get(chosen, [])[:count])
                if not (outdated := [place for place in places if not self._is_fresh(place)]):
                    return groups, chosen
                for place in sorted(outdated, key=lambda place: self._people[place]):
                    self._guess(place)
                foods = chosen

    def groups(self) -> Groups:
        """The unreviewed photos and their sureness, by suggested meal. The largest and the surest come first."""
        with self._database.transaction():
            self._follow()
            names, held, groups = self.study.names(), self._guesses.held(), defaultdict(list)
            for place in self._queue()[::-1]:
                meal = self._at(place)
                if meal.id in held and self._turn.get(meal.id, 0) >= 0:
                    groups[tuple(sorted(names.meal(held[meal.id].suggestions)))].append((meal, held[meal.id].sure))
            return dict(sorted(((key, own) for key, own in groups.items() if key), key=lambda g: (-len(g[1]), g[0])))

    def _at(self, place: int) -> StudyMeal:
        return self._meals[int(self._ids[place])]

    def _queue(self) -> np.ndarray:
        turns = np.zeros(len(self._ids))
        for number, turn in list(self._turn.items()):
            if number in self._places:
                turns[self._places[number]] = turn
        order = np.lexsort((self._sure, turns))
        return order[self._open[order]]

    def _outdated(self) -> np.ndarray:
        return self._open & (self._made < np.maximum(self._taught, self._revisions))

    def _is_fresh(self, place: int) -> bool:
        return bool(self._made[place] >= max(self._taught, self._revisions[place]))

    def _guess(self, place: int) -> None:
        guess = self._guesses.make(self._at(place))
        self._made[place], self._sure[place], self._pull[place] = guess.made, guess.sure, 0

    def _follow(self) -> None:
        """Take in what has changed in the file, whoever changed it."""
        with self._database.transaction():
            clock, epoch = self._database.clock, self._database.epoch
            if epoch != self._epoch:
                self._meals, self._seen = {}, -1
            changed = self.study.table.where("revision > ?", self._seen) if clock.now != self._seen else []
            if epoch != self._epoch or any(
                m.id not in self._meals or m.photo != self._meals[m.id].photo for m in changed
            ):
                self._meals |= {meal.id: meal for meal in changed}
                self._load()
            else:
                self._note(changed)
            self._seen, self._taught, self._epoch = clock.now, clock.taught, epoch

    def _note(self, changed: Sequence[StudyMeal]) -> None:
        for meal in changed:
            place, taught = self._places[meal.id], self._meals[meal.id].taught != meal.taught
            self._meals[meal.id], self._open[place], self._revisions[place] = meal, meal.origin is None, meal.revision
            if taught:
                pull = (self._points @ self._points[place]).clamp(min=0).square().numpy() + _LEAST_PULL
                self._pull += pull * np.where(self._people == self._people[place], _OF_THE_SAME_PERSON, 1)

    def _load(self) -> None:
        meals, held = list(self._meals.values()), self._guesses.held()
        self._ids, self._places = np.array(list(self._meals), int), {meal.id: at for at, meal in enumerate(meals)}
        self._people = np.unique([meal.person for meal in meals], return_inverse=True)[1]
        self._open = np.array([meal.origin is None for meal in meals], bool)
        self._revisions = np.array([meal.revision for meal in meals], int)
        self._made = np.array([held[meal.id].made if meal.id in held else -1 for meal in meals], int)
        self._sure = np.array([held[meal.id].sure if meal.id in held else 0 for meal in meals], float)
        self._pull, self._points = (self._made < 0).astype(float), torch.zeros(len(meals), 1)
        if rows := self._database.rows("SELECT meal, point FROM features"):
            points = torch.from_numpy(points_of((point for _, point in rows), len(rows))).float()
            self._points = torch.zeros(len(meals), points.shape[1])
            self._points[[self._places[number] for number, _ in rows]] = F.normalize(points - points.mean(0))
