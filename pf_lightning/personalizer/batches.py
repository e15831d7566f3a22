"""Teaching a diary, and labelling many photos, with the encoder run in batches."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.core.meal import PhotoFile
from pf_lightning.core.memory import clock
from pf_lightning.data.collections import list_photos
from pf_lightning.data.inspection import inspect_photos, readable
from pf_lightning.data.records import Diary, Record
from pf_lightning.files.terminal import listed
from pf_lightning.personalizer.embedding import Embedding
from pf_lightning.personalizer.history import LearntRecord
from pf_lightning.personalizer.person import Personalizer
from pf_lightning.personalizer.suggestions import Suggestions


@dataclass(frozen=True)
class Lesson:
    """What a diary changed: the number of new records and of those learnt before, and lines for the user to read."""

    added: int
    known: int
    corrections: list[str]
    notes: list[str]


def only_pattern(diary: Diary) -> Sequence[Record]:
    people = list(diary.patterns)
    if len(people) != 1:
        raise InputError(
            f"{diary.path} has {len(people)} people ({listed(people)}), "
            "and a state is one person's: choose one with `data.people`"
        )
    return diary.patterns[people[0]]


def teach(me: Personalizer, pattern: Sequence[Record]) -> Lesson:
    """Learn the rows that are new. One that was learnt before corrects that record's label and time."""
    earlier = me.records()
    known = _match(pattern, earlier)
    ids = {step: record.id for step, record in known.items()}
    new = [row for row in pattern if row.step not in known]
    for row, embedding in zip(new, _embed(me, [row.photo for row in new]), strict=True):
        ids[row.step] = me.learn(embedding, row.label, eaten_at=row.eaten_at).id
    corrections = []
    for row in pattern:
        if (record := known.get(row.step)) is None:
            continue
        if not _same_label(row, record):
            me.relabel(record, row.label)
            corrections.append(f"row {row.row}: the label was {record.label!r} and is now {row.label!r}")
        if not _same_time(row, record):
            me.retime(record, row.eaten_at)
            corrections.append(f"row {row.row}: the time was {record.eaten_at or 'unknown'} and is now {row.eaten_at}")
    notes = [*_reuse_note(new, earlier), *_order_note(pattern, ids, me.records())]
    return Lesson(len(new), len(known), corrections, notes)


def _reuse_note(new: Sequence[Record], earlier: Sequence[LearntRecord]) -> list[str]:
    learnt = {photo for record in earlier for photo in record.photo.hashes}
    rows = [str(row.row) for row in new if learnt.intersection(row.photo.hashes)]
    return [f"added as another meal, though its photo was learnt before: row {', '.join(rows)}"] if rows else []


def _order_note(pattern: Sequence[Record], ids: dict[int, int], records: Sequence[LearntRecord]) -> list[str]:
    places = {record.id: place for place, record in enumerate(records)}
    for row, following in pairwise(pattern):
        if places[ids[row.step]] > places[ids[following.step]]:
            return [
                f"the state has row {row.row} after row {following.row}, unlike the diary, so predictions can differ "
                "from those of `fit`. A state orders records by their date with time of day, else as they were learnt"
            ]
    return []


def find_photos(sources: Sequence[str], skip_bad_photos: bool) -> tuple[list[PhotoFile], int]:
    """The readable photos among these files and folders, and the number skipped."""
    paths = [Path(source).expanduser() for source in sources]
    found = inspect_photos(file for path in paths for file in (list_photos(path) if path.is_dir() else [path]))
    if not found:
        raise InputError(f"no photos in {', '.join(sources)}")
    photos = readable(found, skip_bad_photos)
    return list(photos.values()), len(found) - len(photos)


def predict_all(
    me: Personalizer, photos: Sequence[PhotoFile], top_k: int, eaten_at: datetime | None
) -> list[Suggestions]:
    return [me.predict(embedding, top_k, eaten_at=eaten_at) for embedding in _embed(me, photos)]


def _embed(me: Personalizer, photos: Sequence[PhotoFile]) -> list[Embedding]:
    features = me.embedder.embed_photos(photos) if photos else ()
    return [Embedding.of(me.embedder, row, photo) for photo, row in zip(photos, features, strict=True)]


def _match(pattern: Sequence[Record], records: Sequence[LearntRecord]) -> dict[int, LearntRecord]:
    """The record that each row already is, by step. Of one photo's several records, a row takes the most alike."""
    by_hash = defaultdict(list)
    for record in records:
        for photo in record.photo.hashes:
            by_hash[photo].append(record)
    matched: dict[int, LearntRecord] = {}
    taken: set[int] = set()
    instants = [clock(row.eaten_at)[0] for row in pattern if row.eaten_at]
    first, last = min(instants, default=0), max(instants, default=0)

    def covered(_: Record, record: LearntRecord) -> bool:
        """A meal from before or after this diary is another meal, whatever its photo."""
        return record.eaten_at is None or first <= clock(record.eaten_at)[0] <= last

    rounds: tuple[Sequence[Callable[[Record, LearntRecord], bool]], ...]
    rounds = ((_same_time, _same_label), (_same_time,), (covered,))
    for tests in rounds:
        for row in (row for row in pattern if row.step not in matched):
            for record in (r for photo in row.photo.hashes for r in by_hash[photo]):
                if record.id not in taken and all(test(row, record) for test in tests):
                    matched[row.step] = record
                    taken.add(record.id)
                    break
    return matched


def _same_label(row: Record, record: LearntRecord) -> bool:
    return food_key(row.label) == food_key(record.label)


def _same_time(row: Record, record: LearntRecord) -> bool:
    """A row with no time does not erase one."""
    return row.eaten_at is None or str(row.eaten_at) == str(record.eaten_at)
