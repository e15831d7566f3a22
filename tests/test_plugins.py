"""The examples of docs/extending.md, in a user's own folder."""

import importlib
import re
import shlex
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch
import yaml
from torchvision.models import resnet18

from pf_lightning.cli import main
from pf_lightning.core.seeding import seeded
from pf_lightning.experiments.results import load_run

PAGE = (Path(__file__).parents[1] / "docs" / "extending.md").read_text(encoding="utf-8")
HOOKS = {
    "AlignUniform": ("build", "loss", "make_optimizer", "after_step"),
    "TurnedViews": ("transform",),
    "LatestWithEarlier": ("pairs",),
    "TorchvisionResNet": ("last_block",),
    "FadingMean": ("prepare", "predict", "learn"),
}


def examples(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def my_plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "my_plugins.py").write_text("\n\n".join(examples("python")[:-1]))
    (folder / "mine.yaml").write_text(examples("yaml")[0])
    with seeded("plug-ins"):
        torch.save(resnet18().state_dict(), folder / "resnet18.pt")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.syspath_prepend(folder)
        yield importlib.import_module("my_plugins")
    del sys.modules["my_plugins"]


def test_the_examples_conform(my_plugins):
    names = {}
    exec(examples("python")[-1], names)
    assert names["AlignUniform"] is my_plugins.AlignUniform


def test_fit_runs_every_hook_of_a_users_classes(my_plugins, plates, monkeypatch):
    calls = Counter()

    def counting(hook):
        def counted(*arguments):
            calls[hook.__name__] += 1
            return hook(*arguments)

        return counted

    for name, hooks in HOOKS.items():
        kind = getattr(my_plugins, name)
        for hook in hooks:
            monkeypatch.setattr(kind, hook, counting(getattr(kind, hook)))
    command = [str(plates) if word == "diary.csv" else word for word in shlex.split(examples("sh")[0])[3:]]
    small = ["--model.encoder.size=32", "--data.people=synthetic1", "--data.max_records=8"]
    assert main([*command, *small, "--out=run"]) == 0

    run = load_run("run")
    assert set(calls) == {hook for hooks in HOOKS.values() for hook in hooks}
    assert calls["predict"] == calls["learn"] == 8
    assert calls["loss"] == calls["after_step"] == len(run.diagnostics) > 0
    assert run.diagnostics["drift"].iloc[-1] > 0
    assert set(run.predictions["method"]) == {"fading"}
    assert run.predictions["prediction"][1] == run.predictions["label"][0]
    saved = yaml.safe_load(Path("run/config.yaml").read_text())["model"]["ssl"]
    assert saved == {"class_path": "my_plugins.AlignUniform", "init_args": {"lr": 3e-5, "width": 128}}
