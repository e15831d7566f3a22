"""One person's saved state."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from torch import Tensor

from pf_lightning.data.vocabulary import FoodList
from pf_lightning.encoders.space import StoredSpace
from pf_lightning.files.formats import Content, Format
from pf_lightning.personalizer.container import read_stored, unpack
from pf_lightning.personalizer.embedding import photo_of_version_1
from pf_lightning.personalizer.inputs import checked_label
from pf_lightning.personalizer.parts import StoredClassifier, StoredEncoder, as_part
from pf_lightning.personalizer.records import Forgotten, LearntRecord


@dataclass(frozen=True)
class State:
    """All of a state but its features, of which each record has its own.

    Attributes:
        encoder: None for one that was given as an object.
        method: The classifier's name in its config.
        vocabulary: None stands for the shipped one.
        codes: Those of the vocabulary's names that have one.
        records: In the order of learning.
        renamed: The new name of each food that was renamed, by a hash of the old one.
    """

    encoder_name: str
    space: StoredSpace
    encoder: StoredEncoder | None
    method: str
    classifier: StoredClassifier
    vocabulary: tuple[str, ...] | None
    aliases: dict[str, str]
    next_id: int
    records: list[LearntRecord]
    forgotten: Forgotten = field(default_factory=Forgotten)
    renamed: dict[str, str] = field(default_factory=dict)
    codes: dict[str, str] = field(default_factory=dict)
    closed_list: bool = False

    def __post_init__(self) -> None:
        if any(earlier >= later for earlier, later in pairwise([0, *(r.id for r in self.records), self.next_id])):
            raise ValueError("its record ids are out of order")
        if not all(record.foods for record in self.records):
            raise ValueError("a record has no food")
        for food in {food for record in self.records for food in record.foods}.union(self.renamed.values()):
            checked_label(food)

    @cached_property
    def food_list(self) -> FoodList | None:
        names = self.vocabulary
        return None if names is None else FoodList(tuple((name, self.codes.get(name)) for name in names))


def _from_version_1(content: Content) -> None:
    """It held constructors' arguments, and one label a record."""
    content |= {"encoder_name": content["encoder"], "space": content["fingerprint"]}
    content["encoder"] = content["encoder_spec"] and as_part(content["encoder_spec"])
    content["classifier"] = as_part(content["classifier"])
    content["records"] = [
        {"id": number, "foods": [label], "eaten_at": time, "photo": photo_of_version_1(hashes)}
        for number, label, time, hashes in content["records"]
    ]


STATE = Format("state", State, [_from_version_1], key="version")


def read_state(source: str | Path | bytes | bytearray | memoryview) -> tuple[State, list[Tensor], str]:
    """The state, each record's features, and what to call it in errors."""
    packed, name = read_stored(STATE, source)
    state, features = unpack(STATE, packed, name)
    if len(state.records) != len(features):
        raise STATE.damaged(name, "its records and features differ in number")
    return state, features, name
