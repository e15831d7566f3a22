"""Every row of the paper's Table I, as a list of `fit` runs."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pf_lightning.core.errors import InputError
from pf_lightning.encoders.hardware import choose_device
from pf_lightning.experiments.config import parse_fit
from pf_lightning.experiments.results import Run
from pf_lightning.experiments.run import run_fit
from pf_lightning.files.folders import claim
from pf_lightning.files.terminal import say
from pf_lightning.learning.config import read_config
from pf_lightning.report import write_report

Setting = Literal["auto", "full", "reduced"]

_METHODS = ("simsiam", "barlow_twins")
_SAMPLERS = {"rs": "RandomSampling", "dil": "DualInstance", "rs+dil": "RandomDualInstance"}
_RULES = ("1nn", "spc++", "window", "window+spc")


@dataclass(frozen=True)
class Table1:
    """The runs behind the table. Finished ones are skipped, and an interrupted one goes on.

    Args:
        data: A folder with patterns.csv and base/, and tuning.csv if the baselines are to be tuned.
        out: Where the runs and the table go; by default a folder under runs/, named after the data and the setting.
        encoder: A timm model's name, or a weights file such as a checkpoint of `pretrain`.
        setting: `full` is the paper's; `reduced` is configs/reduced.yaml; `auto` is full only on a GPU.
        people: Train on only this many people, the diary's first. The frozen rows always score everyone.
        rows: Further `fit` configs, each run on the same data.
    """

    data: str
    out: str | None = None
    encoder: str = "timm/resnet50.a1_in1k"
    setting: Setting = "auto"
    people: int | None = None
    rows: Sequence[str] = ()

    @property
    def reduced(self) -> bool:
        return self.setting == "reduced" or (self.setting == "auto" and choose_device().type == "cpu")

    @property
    def folder(self) -> Path:
        setting = "reduced" if self.reduced else "full"
        name = f"table1-{Path(self.data).resolve().name}-{Path(self.encoder).name}-{setting}"
        return Path(self.out or f"runs/{name}").expanduser()

    def run(self, options: Sequence[str] = ()) -> list[Run]:
        """Run the rows and write their report. `options` go to every `fit`, after the row's own."""
        note = (
            "Reduced setting for a CPU: an approximation of the paper's training." if self.reduced else "Full setting."
        )
        with claim(self.folder, "table1", marker=None):
            runs = self._runs(options)
            # A training's rules carry its name, which the table has in a column of its own.
            methods = {method for run in runs for method in run.summary.methods}
            names = {method: rule for method in methods if (rule := method.rpartition(" ")[2]) in _RULES}
            write_report([run.folder for run in runs], self.folder / "report", note, names=names)
        return runs

    def _runs(self, options: Sequence[str]) -> list[Run]:
        data, names = Path(self.data), [Path(row).stem for row in self.rows]
        for needed in ("patterns.csv", "base"):
            if not (data / needed).exists():
                raise InputError(f"{data} has no {needed}; `simulate` makes a folder with all that the table needs")
        if len(set(names)) < len(names):
            raise InputError(f"the extra rows need different file names: {', '.join(self.rows)}")
        # Parsed now, as a mistake should not wait for hours of training.
        trains = {config: parse_fit(["--config", config]).model.ssl is not None for config in self.rows}
        tuning = ["--data.tuning", str(data / "tuning.csv")] if (data / "tuning.csv").exists() else []
        frozen = self._fit("frozen", ["--config", "frozen_baselines", *self._encoder(), *tuning, *options])
        people = ["--data.people", json.dumps(list(frozen.summary.diary.patterns)[: self.people])]
        few = f"-first{self.people}" if self.people else ""
        runs = [frozen, *(self._fit(name, [*row, *people, *options], few) for name, row in self._trainings(frozen))]
        for name, config in zip(names, self.rows, strict=True):
            own_encoder = any(key.startswith("model.encoder") for key in read_config(config))
            row = ["--config", config, *tuning, *([] if own_encoder else self._encoder())]
            if trains[config]:
                row = [*self._reduction(), *row, *people]
            runs.append(self._fit(f"extra-{name}", [*row, f"--name={name}", *options], few * trains[config]))
        return runs

    def _trainings(self, frozen: Run) -> Iterator[tuple[str, list[str]]]:
        for method in _METHODS:
            for sampling, sampler in _SAMPLERS.items():
                row = ["--config", f"paper_{method}", "--model.sampler", sampler, *self._reduction()]
                yield f"{method}-{sampling}", [*row, *self._encoder(), *_rules(frozen, f"{method} {sampling}")]
        # These rates suit the last block alone, so the row is the same at either setting.
        row = ["--config", "paper_tuned", *self._encoder(), *_rules(frozen, "tuned barlow_twins rs+dil")]
        yield "barlow_twins-tuned", row

    def _reduction(self) -> list[str]:
        return ["--config", "reduced"] if self.reduced else []

    def _encoder(self) -> list[str]:
        is_file = Path(self.encoder).is_file() or Path(self.encoder).suffix in (".ckpt", ".safetensors", ".pt", ".pth")
        return [f"--model.encoder.{'weights' if is_file else 'name'}", self.encoder]

    def _fit(self, name: str, row: list[str], suffix: str = "") -> Run:
        say(f"{name}:", stderr=True)
        data = ["--data.path", str(Path(self.data, "patterns.csv")), "--data.base", str(Path(self.data, "base"))]
        out = self.folder / (name + suffix)
        return run_fit(parse_fit([*data, "--name", name, *row, f"--out={out}", "--resume"]))


def _rules(frozen: Run, training: str) -> list[str]:
    """The classifiers to score on one training, with the settings that the frozen run tuned."""
    shipped = parse_fit(["--config", "frozen_baselines"]).model.classifiers
    classifiers: dict[str, Any] = {}
    for rule in _RULES:
        spec = shipped[rule].clone()
        for setting, value in frozen.summary.methods[rule].tuned.items():
            spec["init_args." + setting.replace(".", ".init_args.")] = value
        classifiers[f"{training} {rule}"] = spec.as_dict()
    return ["--model.classifiers", json.dumps(classifiers)]
