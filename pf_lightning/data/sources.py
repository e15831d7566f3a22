"""Everything that a config's `data` section names, each part read when it is first needed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.core.meal import PhotoFile
from pf_lightning.data.collections import read_collection
from pf_lightning.data.community import CommunityDiaries, Likeness
from pf_lightning.data.copies import Pictures
from pf_lightning.data.diary import read_diary
from pf_lightning.data.options import DataOptions
from pf_lightning.data.problems import diary_problems
from pf_lightning.data.records import Diary
from pf_lightning.data.vocabulary import FoodList, ListAndAliases


@dataclass(frozen=True)
class Prior:
    """What a method may know before anyone starts. `Context` documents the fields, but for `community`."""

    base: Mapping[str, Sequence[PhotoFile]] | None = None
    vocabulary: FoodList | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)
    closed_list: bool = False
    community: CommunityDiaries | None = None

    @classmethod
    def read(cls, options: DataOptions, lists: ListAndAliases | None = None) -> Prior:
        vocabulary, aliases = lists or ListAndAliases.read(options)
        if options.base is None:
            return cls(None, vocabulary, aliases, options.closed_list)
        base = read_collection(options.base, options.skip_bad_photos, problems=diary_problems(options.all_problems))
        return cls(base, vocabulary, aliases, options.closed_list)


class Sources:
    """A diary to score, and the other data, which is refused if it would leak the answers."""

    def __init__(self, options: DataOptions) -> None:
        self.options = options

    @cached_property
    def lists(self) -> ListAndAliases:
        return ListAndAliases.read(self.options)

    @cached_property
    def diary(self) -> Diary:
        return read_diary(self.options, lists=self.lists)

    @cached_property
    def tuning(self) -> Diary | None:
        if (path := self.options.tuning) is None:
            return None
        options = replace(self.options, path=path, people=None, max_records=None)
        tuning = read_diary(options, borrowed_root=True, lists=self.lists)
        if tuning.path.samefile(self.diary.path):
            raise InputError(f"{path}: settings cannot be tuned on the diary being scored")
        likeness = Likeness(tuning.patterns, self.diary.records())
        for person, pattern in self.diary.patterns.items():
            if same := likeness.same_people(pattern):
                raise InputError(f"{path}: {same[0]} is {person} of the diary being scored")
        return tuning

    @cached_property
    def community(self) -> list[Diary]:
        given = self.options.community or []
        paths = {Path(path).expanduser().resolve(): path for path in ([given] if isinstance(given, str) else given)}
        everyone = replace(self.options, people=None, max_records=None, closed_list=False)
        return [
            self.diary
            if (options := replace(everyone, path=path)) == self.options
            else read_diary(options, borrowed_root=file != self.diary.path.resolve())
            for file, path in paths.items()
        ]

    @cached_property
    def prior(self) -> Prior:
        prior = Prior.read(self.options, self.lists)
        if self.community:
            same_food = prior.vocabulary.key if prior.vocabulary else food_key
            logged = [self.options.feedback.as_logged(diary, same_food) for diary in self.community]
            prior = replace(prior, community=CommunityDiaries.of(logged, self.diary))
        if prior.base is None:
            return prior
        base = Pictures(photo for photos in prior.base.values() for photo in photos)
        shared = diary_problems(self.options.all_problems)
        for diary in filter(None, (self.diary, self.tuning)):
            for record in {record.photo: record for record in reversed([*diary.records()])}.values():
                if copy := base.find(record.photo):
                    cause = f"the base set has this photo too ({copy.path}); they must share none"
                    shared.add(diary.path, record.row, cause)
        shared.raise_any()
        return prior
