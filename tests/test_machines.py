"""Other people's machines, as far as they can be imitated on this one."""

import ntpath
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from fitting import fit, fit_arguments, read, summary
from test_pretrain import command as pretrain_command

from pf_lightning import InputError, Personalizer
from pf_lightning.cli import main
from pf_lightning.core.seeding import seeded
from pf_lightning.data.diary import read_diary
from pf_lightning.data.options import DataOptions
from pf_lightning.encoders import Embedder, MovingEncoder, hardware
from pf_lightning.encoders.hardware import CPU, choose_device
from pf_lightning.experiments import workers
from pf_lightning.experiments.config import parse_fit
from pf_lightning.experiments.person import PersonRunner
from pf_lightning.files import folders, terminal
from pf_lightning.files.atomic import replacing_folder
from pf_lightning.pretraining.datamodule import CollectionDataModule, DataSettings
from pf_lightning.ssl import RandomDualInstance, SimSiam
from pf_lightning.ssl.update import Adapter, Schedule

no_gpu = pytest.mark.skipif(torch.cuda.is_available() or torch.backends.mps.is_available(), reason="needs no GPU")
FEW = ["--data.max_records", 2]


@no_gpu
@pytest.mark.parametrize("fault", ["old driver", "old card"])
def test_a_gpu_that_cannot_be_used_is_one_line_and_the_cpu(fault, tiny_weights, plates, tmp_path, monkeypatch, capsys):
    def available():
        warnings.warn("CUDA initialization: The NVIDIA driver on your system is too old", stacklevel=1)
        return False

    terminal.note_once.cache_clear()
    monkeypatch.setattr(torch.cuda, "is_available", available if fault == "old driver" else lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(fault == "old card"))
    fit(tiny_weights, plates, tmp_path, *FEW, "--trainer.enable_progress_bar=false")
    (line,) = capsys.readouterr().err.splitlines()
    assert "the GPU cannot be used" in line and summary(tmp_path)["device"] == "cpu"


@no_gpu
@pytest.mark.parametrize("device", ["gpu", "cuda", "cuda:1", "mps", "abacus"])
def test_a_device_that_is_not_there_is_one_line(device, tiny_weights, plates, tmp_path, capsys):
    learn = ["learn", tmp_path / "me.pf", plates, "--data.people=synthetic1", "--config=nearest", "--device", device]
    for command in (
        [*learn, "--weights", tiny_weights],
        fit_arguments(tiny_weights, plates, tmp_path / "run", "--trainer.accelerator", device),
    ):
        assert main(list(map(str, command))) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert device in line


@no_gpu
def test_apple_silicon_runs_every_command_on_the_cpu_unless_asked(tiny_weights, plates, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr("pytorch_lightning.accelerators.MPSAccelerator.is_available", staticmethod(lambda: True))
    fit(tiny_weights, plates, tmp_path, *FEW)
    assert summary(tmp_path)["device"] == Personalizer("nearest", weights=tiny_weights).embedder.device.type == "cpu"
    monkeypatch.setattr(hardware, "_fault", lambda device: None)
    assert choose_device("gpu").type == "mps"


def test_mps_is_seeded_and_restored(monkeypatch):
    calls = []
    monkeypatch.setattr(torch.mps, "manual_seed", calls.append)
    monkeypatch.setattr(torch.mps, "get_rng_state", lambda device: "before")
    monkeypatch.setattr(torch.mps, "set_rng_state", lambda state, device: calls.append(state))
    with seeded("somewhere", device=torch.device("mps")):
        seed = torch.initial_seed()
    assert calls == [seed, "before"]


@pytest.mark.parametrize(("devices", "any_gpu"), [("1", True), ("auto", True), ("[1]", False), ("1,", False)])
def test_workers_take_the_callers_device_and_spread_over_gpus(devices, any_gpu, tiny_weights, plates):
    config = parse_fit(
        [f"--model.encoder.weights={tiny_weights}", f"--data.path={plates}", "--trainer.accelerator=cpu"]
    )
    runner = PersonRunner(config)
    runner.config = parse_fit([f"--trainer.devices={devices}"])
    assert workers.Job.of(runner, 1).config["trainer"]["accelerator"] == "cpu"
    assert not workers.Job.of(runner, 1).takes_any_gpu
    runner.prepared.embedder.device = torch.device("cuda")
    assert workers.Job.of(runner, 1).takes_any_gpu == any_gpu


def test_a_gpu_caller_does_not_wait_on_a_cluster_that_cannot_serve_it(monkeypatch):
    nodes = [{"Alive": True, "Resources": {"CPU": 2}}, {"Alive": False, "Resources": {"CPU": 8, "GPU": 1}}]
    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(is_initialized=lambda: True, nodes=lambda: nodes))
    monkeypatch.setattr(workers, "choose_device", lambda wanted: torch.device("cuda"))
    with workers.workers_for(config := parse_fit(["--ray_address=mock"])) as cluster:
        cluster.suit(config)
        assert config.trainer.accelerator == "cpu" and cluster.places == 2
        for option, message in (("--trainer.accelerator=gpu", "has no GPU"), ("--threads=4", "more than 2 cores")):
            with pytest.raises(InputError, match=message):
                cluster.suit(parse_fit(["--ray_address=mock", option]))


def test_slurms_leftover_checkpoint_is_not_loaded(tiny_weights, plates, plates_base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {"SLURM_NTASKS": "1", "SLURM_JOB_NAME": "mine"}.items():
        monkeypatch.setenv(name, value)
    torch.save({"state_dict": {}, "pytorch-lightning_version": "2.6.0"}, "hpc_ckpt_1.ckpt")
    assert len(fit(tiny_weights, plates, tmp_path / "run", *FEW)) == 6
    assert os.environ["SLURM_JOB_NAME"] == "mine"
    assert main(pretrain_command(plates_base, "pretrained")) == 0


def test_decoding_workers_do_not_follow_torchs_threads(plates_base, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(6), raising=False)
    assert CollectionDataModule(DataSettings(str(plates_base)), 32).train_dataloader().num_workers == 5


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a worker cannot be forked")
def test_decoding_workers_start_without_importing_anything_again(plates_base, monkeypatch):
    monkeypatch.setattr("pf_lightning.pretraining.datamodule._Photos.__getitem__", lambda photos, index: os.getpid())
    batch = next(iter(CollectionDataModule(DataSettings(str(plates_base), workers=1), 32).train_dataloader()))
    assert isinstance(batch, torch.Tensor) and os.getpid() not in batch


@pytest.mark.slow
def test_torchrun_ranks_share_the_reading_of_the_photos(plates_base, tmp_path):
    (tmp_path / "counted.py").write_text(
        "import os\nfrom pf_lightning.cli import run\nfrom pf_lightning.pretraining import datamodule as d\n"
        "inspect = d.inspect_photos\n"
        "log = open('read' + os.environ['RANK'], 'a')\n"
        "d.inspect_photos = lambda paths: print(len(paths), end='', file=log, flush=True) or inspect(paths)\n"
        "run()"
    )
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        "counted.py",
    ]
    arguments = pretrain_command(plates_base, "run", "--trainer.devices=2", "--data.batch_size=8")
    subprocess.run(
        [*torchrun, *arguments], cwd=tmp_path, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, check=True, timeout=300
    )
    assert [(tmp_path / f"read{rank}").read_text() for rank in (0, 1)] == ["24", "24"]
    assert len(read(tmp_path / "run/metrics.csv")) == 1


def test_a_bad_photo_in_a_collection_can_be_skipped(tiny_weights, plates, plates_base, tmp_path, capsys):
    base = shutil.copytree(plates_base, tmp_path / "base")
    (base / "peas/bad.jpg").write_text("text")
    scoring = fit_arguments(
        tiny_weights, plates, tmp_path / "run", "--config=frozen_baselines", "--data.base", base, *FEW
    )
    for command in (scoring, pretrain_command(base, tmp_path / "pretrained")):
        assert main(command) == 2
        assert "--data.skip_bad_photos true" in capsys.readouterr().err
        assert main([*command, "--data.skip_bad_photos=true"]) == 0
        assert f"skipped {base / 'peas/bad.jpg'}" in capsys.readouterr().err


def test_a_photo_on_another_windows_drive_keeps_its_whole_path(monkeypatch):
    monkeypatch.setattr(folders, "os", SimpleNamespace(path=ntpath))
    assert folders.relative_path(Path("D:/photos/1.jpg"), Path("C:/diaries")).endswith("D:/photos/1.jpg")


def test_a_folder_is_not_renamed_onto_an_empty_one(tmp_path, monkeypatch):
    rename = Path.rename
    monkeypatch.setattr(
        Path, "rename", lambda path, to: pytest.fail("Windows refuses") if to.exists() else rename(path, to)
    )
    (tmp_path / "out").mkdir()
    with replacing_folder(tmp_path / "out") as scratch:
        (scratch / "inner").mkdir(parents=True)
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "inner"]


def test_a_config_is_utf8_in_any_locale(tmp_path):
    (tmp_path / "mine.yaml").write_bytes("data: {people: [José]}".encode())
    script = (
        "from pf_lightning.learning.parser import Parser; p = Parser.of('', ''); p.add_data(); "
        "assert p.parse(['--config', 'mine.yaml']).data.people == ['Jos\\xe9']"
    )
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=ascii_only, check=True)


def test_fp32_is_not_tf32_forward_or_backward(tiny_encoder, plates):
    seen, photos = [], [record.photo for record in read_diary(DataOptions(str(plates))).records()][:2]
    tiny_encoder.network.maxpool.register_forward_hook(lambda *_: seen.append(torch.backends.cudnn.allow_tf32))
    Embedder(tiny_encoder).embed(photos[0].path)
    MovingEncoder(tiny_encoder, "last", CPU).trunk(torch.zeros(1, 3, 32, 32, dtype=torch.uint8))
    adapter = Adapter(Embedder(tiny_encoder), SimSiam(width=16), RandomDualInstance(), Schedule(), 0)
    for position, photo in enumerate(photos):
        adapter.see(photo)
        adapter.tell(position, ["dal"])
    adapter.update(backward=lambda loss: seen.append(torch.backends.cudnn.allow_tf32))
    assert seen == [False] * 5 and torch.backends.cudnn.allow_tf32


def test_an_agents_trials_find_this_environments_python(monkeypatch):
    started = []
    monkeypatch.setenv("PATH", "/usr/bin")
    monkeypatch.setattr(subprocess, "call", lambda command, env: started.append((command, env["PATH"])) or 0)
    assert main(["agent", "me/project/1", "--count", "2"]) == 0
    ((command, path),) = started
    assert command[1:] == ["-m", "wandb", "agent", "me/project/1", "--count", "2"]
    assert Path(shutil.which("python", path=path)).parent == Path(sys.executable).parent


def test_only_a_long_wait_shows_progress(monkeypatch, capsys):
    assert list(terminal.track("ab", "names", 2)) == ["a", "b"] and not capsys.readouterr().err
    monkeypatch.setattr(terminal, "SECONDS_UNANNOUNCED", -1)
    list(terminal.track("ab", "names", 2))
    assert "names: 1 of 2" in capsys.readouterr().err
