"""What decides a run's results, and so must stay the same for it to be resumed."""

from typing import Any

from pf_lightning.data.records import pattern_digest
from pf_lightning.encoders.hardware import precision_name
from pf_lightning.experiments.person import PersonRunner
from pf_lightning.files.digests import Recipe, digest
from pf_lightning.learning.config import flatten, named_files

# These decide where and how a run goes, not its results. Files and weights are compared by content, so they may move.
_FREE = (
    *("name", "checkpoint_seconds", "processes", "ray_address", "threads", "log_photos", "data.num_workers"),
    *("trainer.logger", "trainer.enable_progress_bar", "trainer.accelerator", "trainer.devices"),
    *("model.encoder.name", "model.encoder.weights", "model.encoder.image_size", "model.encoder.crop"),
    "model.encoder.precision",
    *("data.path", "data.root", "data.base", "data.tuning", "data.community", "data.vocabulary", "data.aliases"),
)


def run_recipe(runner: PersonRunner, config: dict[str, Any]) -> Recipe:
    """All but the encoder's feature space, which has a test of its own."""
    sources, embedder = runner.data.sources, runner.prepared.embedder
    base = {name: [photo.digest for photo in photos] for name, photos in (sources.prior.base or {}).items()}
    foods, others = sources.prior.vocabulary, sources.prior.community
    files = dict(named_files(config["model"]["classifiers"], "model.classifiers"))
    settings = {
        # A part stands for itself by its class or its keys, so that one added, removed or switched off is a change.
        name: (value.get("class_path") or list(value)) if isinstance(value, dict) else value
        for name, value in flatten(config)
        if not (name.startswith(_FREE) or name in ("", "data", "model", "trainer"))
    }
    return {
        **settings,
        **{name: digest(path.read_bytes()) for name, path in files.items()},
        "the diary's list of people": list(sources.diary.patterns),
        **{f"the diary of {person}": pattern_digest(records) for person, records in sources.diary.patterns.items()},
        "the tuning diary": sources.tuning and pattern_digest(sources.tuning.records()),
        "the community": digest([pattern_digest(own) for own in others.records.values()]) if others else None,
        "the base set": digest(base) if base else None,
        "the vocabulary": digest([" = ".join(filter(None, food)) for food in foods.entries]) if foods else None,
        "the alias file": digest(sources.prior.aliases),
        "the device": embedder.device.type,
        "the precision": precision_name(embedder.dtype),
    }
