"""What the commands add to a Personalizer: one person's diary, and many photos with the encoder run in batches."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from pf_lightning.core.errors import InputError
from pf_lightning.core.meal import PhotoFile
from pf_lightning.data.collections import list_photos
from pf_lightning.data.exif import taken_at
from pf_lightning.data.inspection import inspect_photos, readable
from pf_lightning.data.problems import diary_problems
from pf_lightning.data.records import Diary, Record
from pf_lightning.files.terminal import listed
from pf_lightning.personalizer.embedding import Embedding
from pf_lightning.personalizer.person import Personalizer
from pf_lightning.personalizer.suggestions import Suggestions


def only_pattern(diary: Diary) -> Sequence[Record]:
    people = list(diary.patterns)
    if len(people) != 1:
        raise InputError(
            f"{diary.path} has {len(people)} people ({listed(people)}), "
            "and a state is one person's: choose one with `data.people`"
        )
    return diary.patterns[people[0]]


def find_photos(sources: Sequence[str], skip_bad_photos: bool, all_problems: bool) -> tuple[list[PhotoFile], int]:
    """The readable photos among these files and folders, and the number skipped."""
    paths = [Path(source).expanduser() for source in sources]
    found = inspect_photos(file for path in paths for file in (list_photos(path) if path.is_dir() else [path]))
    if not found:
        raise InputError(f"no photos in {', '.join(sources)}")
    photos = readable(found, skip_bad_photos, diary_problems(all_problems))
    return list(photos.values()), len(found) - len(photos)


def predict_files(
    me: Personalizer, photos: Sequence[PhotoFile], top_k: int, eaten_at: datetime | None
) -> list[Suggestions]:
    """Through the cache. With no `eaten_at`, each photo's EXIF gives its own."""
    answers = {}
    by_digest = {photo.digest: photo for photo in photos}
    for digest, features in me.embedder.looks(photos):
        photo = by_digest[digest]
        answers[digest] = me.predict(Embedding.of(me.embedder, features, photo, taken_at(photo.path)), top_k, eaten_at)
    return [answers[photo.digest] for photo in photos]
