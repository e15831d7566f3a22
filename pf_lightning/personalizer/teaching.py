"""Teaching a meal or a diary, any part of which may have been taught before."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import count, pairwise

from torch import Tensor

from pf_lightning.core.meal import Meal, Photo, PhotoFile
from pf_lightning.data.records import Record
from pf_lightning.files.terminal import listed
from pf_lightning.personalizer.history import History
from pf_lightning.personalizer.matching import Matches, taught_again
from pf_lightning.personalizer.records import LearntRecord


@dataclass(frozen=True)
class Lesson:
    """What a diary did: how many of its meals were of each kind, and lines for the user to read."""

    added: int
    known: int
    forgotten: int
    unlabelled: int
    lines: list[str]


def teach_meal(
    history: History, meal: Meal, feature: Tensor, key: str | None, taken_at: datetime | None = None
) -> LearntRecord:
    """A call is made on purpose, so it brings back a meal that was forgotten.

    `taken_at` becomes a new record's time. It has no say in which meal this is.
    """
    (match,) = Matches(history, [meal]).records
    known = _kept(match) if key is None else history.of_key(key)
    if known is None:
        time = history.like_the_rest(taken_at) or meal.eaten_at
        record = LearntRecord(meal.photo, meal.foods, time, history.next_id, key, taken_at is not None)
    else:
        record = taught_again(known, meal, _may_take_offsets(history, [(meal, known)]))
    history.store([record], {} if known and known.photo == record.photo else {record.id: feature})
    if known is None and match and not match.foods:
        history.forgotten = history.forgotten.without(match.id)
    return record


def teach_diary(
    history: History, pattern: Sequence[Record], embed: Callable[[Sequence[PhotoFile]], Tensor], restore: bool = False
) -> Lesson:
    """Learn the new meals and the edits, all or none. Forgotten meals come back only with `restore`."""
    matches = Matches(history, pattern).with_edits()
    labelled = [(row, match) for row, match in zip(pattern, matches.records, strict=True) if row.foods]
    wanted = [(row, _kept(match)) for row, match in labelled if restore or match is None or match.foods]
    take_offsets, ids = _may_take_offsets(history, wanted), count(history.next_id)
    records, photos, lines = [], {}, []
    for row, known in wanted:
        if known is None:
            record = LearntRecord(Photo(*row.photo.hashes), row.foods, row.eaten_at, next(ids))
        else:
            record = taught_again(known, row, take_offsets)
        if known is None or known.taught.foods != record.taught.foods:
            record = record.saying(history.as_renamed(record.foods), record.eaten_at)
        if known is None or known.photo != record.photo:
            photos[record.id] = row.photo
        records.append(record)
        lines += _changes(row, known, record) if known else []
    new = [row for row, known in wanted if known is None]
    if reused := [str(row.row) for row in new if any(record.foods for record in history.of_photo(row.photo))]:
        lines.append(f"added as another meal, though its photo was learnt before: row {listed(reused)}")
    history.store(records, dict(zip(photos, embed(list(photos.values())) if photos else (), strict=True)))
    for part in matches.parts():
        history.remove(part)
        lines.append(f"record {part.id}, {part.label!r}, is now part of its photo's meal")
    for _, match in labelled if restore else ():
        if match and not match.foods:
            history.forgotten = history.forgotten.without(match.id)
    lines += _order_note(history, [(row, record) for (row, _), record in zip(wanted, records, strict=True)])
    return Lesson(len(new), len(wanted) - len(new), len(labelled) - len(wanted), len(pattern) - len(labelled), lines)


def _kept(match: LearntRecord | None) -> LearntRecord | None:
    return match if match and match.foods else None


def _may_take_offsets(history: History, pairs: Sequence[tuple[Meal, LearntRecord | None]]) -> bool:
    """Known meals take the UTC offsets that they have gained only if all do, or if the state mixes them already."""
    gaining = sum(
        bool(meal.eaten_at and meal.eaten_at.tzinfo and known and known.given_time and not known.given_time.tzinfo)
        for meal, known in pairs
    )
    return gaining == history.offsets[False] or history.offsets[True] > 0


def _changes(row: Record, before: LearntRecord, now: LearntRecord) -> list[str]:
    changes = []
    if before.photo != now.photo:
        changes.append(f"the photo is now {row.photo.path.name}")
    if before.foods != now.foods:
        changes.append(f"the label was {before.label!r} and is now {now.label!r}")
    if str(before.eaten_at) != str(now.eaten_at):
        changes.append(f"the time was {before.eaten_at or 'unknown'} and is now {now.eaten_at}")
    return [f"row {row.row}: {change}" for change in changes]


def _order_note(history: History, rows: Sequence[tuple[Record, LearntRecord]]) -> list[str]:
    places = {record.id: place for place, (record, _) in enumerate(history.in_order())}
    for (row, record), (following, its_record) in pairwise(rows):
        if places[record.id] > places[its_record.id]:
            return [
                f"the state has row {row.row} after row {following.row}, unlike the diary, so predictions can differ "
                "from those of `fit`. A state orders records by their date with time of day, else as they were learnt"
            ]
    return []
