import errno
import itertools
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest
from filelock import FileLock
from fitting import LATE, SSL, Interrupt, fit, fit_arguments, read, rows_of, summary, write

from pf_lightning.cli import main
from pf_lightning.simulation.plates import write_plates_diary

WATCHED = ["--trainer.callbacks+", "fitting.Interrupt", "--checkpoint_seconds", 0, "--resume"]
FROZEN = ["--config", "frozen_baselines"]
STORED = [*SSL, "--model.train_from", "layer3", "--model.stored_views", 2, "--model.refresh_every", 3]
ADDED = ["--model.ssl=Invariance", "--model.train_from=added", "--model.stored_views=2", "--model.average_views=true"]


@pytest.fixture(autouse=True)
def uninterrupted():
    Interrupt.at, Interrupt.started = None, []


def same_files(one, other):
    return all(
        (one / name).read_bytes() == (other / name).read_bytes() for name in ("predictions.csv", "diagnostics.csv")
    )


@pytest.mark.parametrize(
    ("options", "foods"),
    [(FROZEN, 1), (SSL, 1), (STORED, 1), (FROZEN, 3), (SSL, 3), ([*STORED, *LATE], 3), (ADDED, 1)],
    ids=["frozen", "ssl", "reduced", "frozen meals", "ssl meals", "late labels", "added layer"],
)
def test_three_interruptions_change_nothing_and_redo_nothing(tiny_weights, plates_base, tmp_path, options, foods):
    rows = rows_of(write_plates_diary(tmp_path, records=12, foods_a_plate=foods))
    rows.loc[rows.step == 3, "label"] = ""
    plates = write(rows.drop_duplicates(), tmp_path / "diary.csv")
    options = [*options, "--data.base", plates_base]
    fit(tiny_weights, plates, tmp_path / "whole", *options)
    stops = [("synthetic2", 5), ("synthetic2", 6), ("synthetic3", 12)]
    for Interrupt.at in stops:
        assert main(fit_arguments(tiny_weights, plates, tmp_path / "broken", *options, *WATCHED)) == 130
        assert "synthetic1" in set(read(tmp_path / "broken/predictions.csv").person)
        assert not (tmp_path / "broken/summary.json").exists()
    Interrupt.at = None
    fit(tiny_weights, plates, tmp_path / "broken", *options, *WATCHED)
    assert same_files(tmp_path / "whole", tmp_path / "broken")
    assert len(Interrupt.started) == 36 + len(stops)
    assert not list((tmp_path / "broken").rglob("*.ckpt"))


def test_only_the_precision_that_ran_counts_and_not_how_it_was_chosen(tiny_weights, plates, tmp_path, capsys):
    options = [tiny_weights, plates, tmp_path / "run", "--data.max_records=2", "--resume"]
    fit(*options)
    same, other = ("bf16", "fp32")[:: 1 if summary(tmp_path / "run")["precision"] == "bf16" else -1]
    assert main(fit_arguments(*options, f"--model.encoder.precision={same}")) == 0
    assert main(fit_arguments(*options, f"--model.encoder.precision={other}")) == 2
    assert f"the precision was {same}" in capsys.readouterr().err


def test_a_changed_config_or_diary_is_refused_by_name(tiny_weights, plates, tmp_path, capsys):
    diary, out, options = (
        write(rows_of(plates), tmp_path / "diary.csv"),
        tmp_path / "out",
        [*SSL, "--data.max_records", 3],
    )
    fit(tiny_weights, diary, out, *options)
    for change, named in [
        (["--model.ssl.lr", 0.5], "model.ssl.lr was 1.0, and is now 0.5"),
        (["--model.classifiers.window.k", 2], "model.classifiers.window.k was 5"),
        (["--model.ssl", "null"], "model.ssl was pf_lightning.ssl.BarlowTwins"),
        (["--config", "nearest"], "model.classifiers was ['window']"),
        (["--data.label_delay", 1], "data.label_delay was 0, and is now 1"),
        (["--seed_everything", 4], "seed_everything"),
    ]:
        assert main(fit_arguments(tiny_weights, diary, out, *options, *change, "--resume")) == 2
        assert named in capsys.readouterr().err
    rows = rows_of(plates)
    rows.loc[21, "label"] = "something else"
    assert main(fit_arguments(tiny_weights, write(rows, diary), out, *options, "--resume")) == 2
    assert "the diary of synthetic2" in capsys.readouterr().err


def test_two_runs_cannot_share_a_folder(tiny_weights, plates, tmp_path, capsys):
    with FileLock(tmp_path / ".pf_lightning.lock"):
        assert main(fit_arguments(tiny_weights, plates, tmp_path, "--resume")) == 2
    assert "in use by another run" in capsys.readouterr().err


@pytest.mark.parametrize("good_writes", [1, 5, 9, 14, 17])
def test_a_full_disk_leaves_the_last_good_state(tiny_weights, plates, tmp_path, monkeypatch, capsys, good_writes):
    options = [*SSL, "--data.max_records", 6, "--checkpoint_seconds", 0, "--resume"]
    fit(tiny_weights, plates, tmp_path / "whole", *options)
    allowed = iter(range(good_writes))

    def fill_up(descriptor):
        if next(allowed, None) is None:
            os.ftruncate(descriptor, 7)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        assert main(fit_arguments(tiny_weights, plates, tmp_path / "full", *options)) == 1
    assert re.search("No space left.*--resume", capsys.readouterr().err)
    fit(tiny_weights, plates, tmp_path / "full", *options)
    assert same_files(tmp_path / "whole", tmp_path / "full")


DAMAGE = {
    "emptied": lambda file: file.write_bytes(b""),
    "cut": lambda file: file.write_bytes(file.read_bytes()[:-30]),
    "altered": lambda file: file.write_bytes(
        (old := file.read_bytes())[: (at := len(old) // 2)] + b"\0\1" + old[at + 2 :]
    ),
    "missing": lambda file: file.unlink(),
}


def test_every_damaged_file_is_made_again(tiny_weights, plates, tmp_path, capsys):
    options = [*SSL, "--data.max_records", 4, "--data.people", "[synthetic1, synthetic2]", "--save_encoders", "true"]
    options += WATCHED
    whole, stopped, out = tmp_path / "whole", tmp_path / "stopped", tmp_path / "out"
    fit(tiny_weights, plates, whole, *options)
    Interrupt.at = ("synthetic2", 4)
    assert main(fit_arguments(tiny_weights, plates, stopped, *options)) == 130
    Interrupt.at = None
    own = [f"people/0001.{name}" for name in ("predictions.csv", "diagnostics.csv", "json", "encoder.safetensors")]
    files = [(stopped, "people/0002.ckpt"), *((whole, name) for name in (*own, "predictions.csv", "summary.json"))]
    for (source, name), (kind, damage) in itertools.product(files, DAMAGE.items()):
        damage(shutil.copytree(source, out) / name)
        capsys.readouterr()
        fit(tiny_weights, plates, out, *options)
        assert same_files(whole, out) and summary(out)["methods"] == summary(whole)["methods"]
        if name.startswith("people") and kind != "missing":
            assert name in capsys.readouterr().err
        shutil.rmtree(out)


def start(arguments, out):
    """The real command, returned once it has saved a new checkpoint."""
    # A shell's background job ignores Ctrl-C, and so would its children, unless it has a handler as they start.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen([sys.executable, "-m", "pf_lightning", *arguments], stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, handler)
    seen = {path: path.stat().st_mtime_ns for path in out.glob("people/*.ckpt")}
    while process.poll() is None and not any(changed(path, seen) for path in out.glob("people/*.ckpt")):
        time.sleep(0.01)
    return process


def changed(path, seen):
    try:
        return path.stat().st_mtime_ns != seen.get(path)
    except FileNotFoundError:
        return True


def test_sigterm_is_not_reported_as_success(tiny_weights, plates, tmp_path):
    options = [*SSL, "--checkpoint_seconds", 0, "--resume"]
    process = start(fit_arguments(tiny_weights, plates, tmp_path / "broken", *options), tmp_path / "broken")
    process.terminate()
    assert "--resume goes on" in process.communicate(timeout=120)[1]
    assert process.returncode == 130
    for name in ("whole", "broken"):
        fit(tiny_weights, plates, tmp_path / name, *options)
    assert same_files(tmp_path / "whole", tmp_path / "broken")


@pytest.mark.slow
@pytest.mark.parametrize("options", [["--config", "frozen_baselines"], SSL], ids=["frozen", "ssl"])
def test_ten_kills_at_random_moments_resume_to_the_same_file(tiny_weights, plates_base, tmp_path, options):
    """Twenty in all. Nearly all of a step's time here goes on saving, so most kills land inside a write."""
    rng, diary = random.Random(7), write_plates_diary(tmp_path, people=40 if options is not SSL else 12, records=15)
    options = [*options, "--data.base", plates_base, "--resume"]
    fit(tiny_weights, diary, tmp_path / "whole", *options)
    arguments = fit_arguments(tiny_weights, diary, tmp_path / "broken", *options, "--checkpoint_seconds", 0)
    for kind in [signal.SIGKILL] * 10 + [signal.SIGINT, signal.SIGTERM]:
        process = start(arguments, tmp_path / "broken")
        time.sleep(rng.uniform(0, 0.2))
        process.send_signal(kind)
        process.communicate(timeout=120)
        assert process.returncode in (-kind, 130)
    assert main(arguments) == 0
    assert same_files(tmp_path / "whole", tmp_path / "broken")
