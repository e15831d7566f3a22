"""What must stay the same for a run to be resumed."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from pf_lightning.data.records import pattern_digest
from pf_lightning.experiments.person import PersonRunner
from pf_lightning.hardware import precision_name

# These decide where and how a run goes, not its results. Files are compared by content, so they may move.
_FREE = (
    *("checkpoint_seconds", "processes", "ray_address", "threads", "log_photos", "trainer.logger"),
    *("trainer.enable_progress_bar", "data.num_workers", "model.encoder.weights"),
    *("data.path", "data.root", "data.base", "data.tuning", "data.vocabulary", "data.aliases"),
)


def run_identity(runner: PersonRunner, config: str) -> dict[str, Any]:
    data, module = runner.data, runner.module
    embedder = module.context.embedder
    base = {name: [photo.digest for photo in photos] for name, photos in (data.base or {}).items()}
    settings = {key: value for key, value in _settings(yaml.safe_load(config)) if not key.startswith(_FREE)}
    files = {key: value for key, value in settings.items() if key.startswith("model.classifiers") and _is_file(value)}
    return {
        **settings,
        **{f"the file given as {key}": _digest(Path(value).read_bytes()) for key, value in files.items()},
        "the diary's list of people": list(data.diary.patterns),
        **{f"the diary of {person}": pattern_digest(records) for person, records in data.diary.patterns.items()},
        "the tuning diary": data.tuning and pattern_digest(data.tuning.records()),
        "the base set": _digest(base) if base else None,
        "the vocabulary": data.vocabulary and _digest(data.vocabulary),
        "the alias file": _digest(data.aliases),
        "the encoder's weights": embedder.fingerprint,
        "the device": embedder.device.type,
        "the precision": precision_name(embedder.dtype),
    }


def _settings(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every setting under the name that it has on the command line."""
    for key, value in tree.items():
        name = prefix if key == "init_args" else f"{prefix}.{key}".lstrip(".")
        if not isinstance(value, dict):
            yield name, value
            continue
        if key != "init_args" and prefix:
            # So that a part added, removed or switched off is a difference too.
            yield name, value.get("class_path") or list(value)
        yield from _settings({key: item for key, item in value.items() if key != "class_path"}, name)


def _is_file(value: object) -> bool:
    return isinstance(value, str) and Path(value).is_file()


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:24]
