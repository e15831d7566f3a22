"""What a Lightning checkpoint holds of a pattern that is part of the way through."""

from dataclasses import dataclass
from typing import Any

from pf_lightning.data.feedback import Feedback
from pf_lightning.encoders.space import StoredSpace
from pf_lightning.files.formats import Content, Format


@dataclass(frozen=True)
class SavedPattern:
    """Beside it, Lightning keeps the adapter's weights and optimiser.

    Attributes:
        recipe: What must be the same to go on.
        shown: The number of records that the learner has been shown.
        outcomes: Each one's step, and its fields other than the record.
    """

    recipe: dict[str, Any]
    space: StoredSpace
    shown: int
    outcomes: list[tuple[int, str, str | None, int | None, bool, float | None, float | None, tuple[str, ...], int]]
    learner: dict[str, Any]


def _from_version_1(content: Content) -> None:
    """The memory was a callback's state, and the adapter was called the learner."""
    checkpoint, shown = content["checkpoint"], content["records"]
    content["space"] = content["identity"].pop("encoder")
    content["recipe"] = {f"the {name}": value for name, value in content["identity"].items() if name != "format"}
    content["recipe"] |= Feedback().settings
    content["shown"] = shown + bool(content.get("in_step"))
    content["outcomes"] = [
        (step, method, best, rank, first_time, *chances, () if best is None else (best,), int(rank is not None))
        for method, step, _, best, rank, first_time, _, *chances in content["outcomes"]
    ]
    content["learner"] = checkpoint["callbacks"].pop("SlidingWindowMemory")
    content["learner"] |= {"positions": list(range(shown)), "told": shown, "classifiers": content["classifiers"]}
    content["learner"]["memory"]["photos"] = list(range(shown))
    weights = checkpoint["state_dict"].items()
    checkpoint["state_dict"] = {name.replace("learner.", "adapter.", 1): weight for name, weight in weights}


_FORMAT = Format("pattern checkpoint", SavedPattern, [_from_version_1])


def store_pattern(checkpoint: Content, pattern: SavedPattern) -> None:
    checkpoint["pattern"] = _FORMAT.dump(pattern, "python")


def stored_pattern(checkpoint: Content, name: str) -> SavedPattern:
    """Brings the whole `checkpoint` up to date. Errors call it `name`."""
    content = checkpoint.get("pattern", {})
    version = {"format": content["identity"].get("format")} if "identity" in content else {}
    return _FORMAT.read({**version, **content, "checkpoint": checkpoint}, name)
