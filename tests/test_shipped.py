"""The shipped configs, the README's examples and the packages, run as a user would."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from fitting import read, rows_of, summary, write

from pf_lightning.cli import COMMANDS, main
from pf_lightning.files.shipped import CONFIGS

ROOT = Path(__file__).parent.parent
PIP = [sys.executable, "-m", "pip", "--quiet"]
# The others are for `simulate`, `pretrain` and `sweep`, or need wandb, and have tests of their own.
FIT_CONFIGS = sorted(
    {path.stem for path in CONFIGS.glob("*.yaml")} - {"food101_personal", "vfn_personal", "pretrain", "wandb"}
)


def few_records(name, plates, base, out):
    data = ["--data.path", plates, "--data.base", base, "--data.people", "synthetic1", "--data.max_records", 3]
    return list(map(str, ["fit", "--config", name, *data, "--model.update_from", 2, "--out", out]))


@pytest.mark.pretrained
@pytest.mark.parametrize("name", FIT_CONFIGS)
def test_every_fit_config_runs_by_name(name, plates, plates_base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(few_records(name, plates, plates_base, "out")) == 0
    figures = summary(tmp_path / "out")
    assert len(read("out/predictions.csv")) == 3 * len(figures["methods"])
    assert (len(read("out/diagnostics.csv")) > 0) == (figures["update"] != "frozen")


@pytest.mark.pretrained
def test_the_demo_says_that_it_is_synthetic_and_learns(tmp_path, capsys):
    assert main(["fit", "--config", "demo", "--data.people", "synthetic1", "--out", str(tmp_path)]) == 0
    assert "synthetic" in capsys.readouterr().out
    assert summary(tmp_path)["methods"]["window"]["final"] > 0.6
    assert float(read(tmp_path / "diagnostics.csv").drift.iloc[-1]) > 0


def install(package, folder):
    """A new environment that has `package` alone, and borrows this one's dependencies. Returns its Python."""
    venv.create(folder)
    python = folder / "bin/python"
    site = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    subprocess.run([*PIP, "install", "--no-deps", "--target", site, package], check=True)
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return python


def wheel(folder):
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


@pytest.mark.pretrained
def test_the_readme_on_a_machine_that_has_never_run_it(plates, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    python = install(wheel(tmp_path), tmp_path / ".venv")
    for name in ("HF_HUB_CACHE", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HF_HOME", "PF_CACHE_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    rows = rows_of(plates)[:4]
    write(rows, tmp_path / "diary.csv")
    (tmp_path / "foods.csv").write_text("name,code\nrice,1\npeas,2\n")
    for name in ("lunch.jpg", "new-photos/dinner.png", "photos/p1/breakfast.png"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(rows.image[0], name)
    readme = (ROOT / "README.md").read_text()
    # `study review` runs until it is stopped, and has a test of its own.
    commands = re.findall(r"^\.venv/bin/python -m pf_lightning (?!study review).*$", readme, re.MULTILINE)
    (program,) = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    assert len(commands) >= 5
    for command in [".venv/bin/python -m pf_lightning fit --config demo", *commands]:  # The first is `make demo`.
        subprocess.run(shlex.split(command, comments=True), check=True)
    checks = "import pf_lightning; assert '.venv' in pf_lightning.__file__; assert me.records()[0].label == 'dal tadka'"
    subprocess.run([python, "-c", program + checks], check=True)
    assert all(read("runs/mine/predictions.csv").prediction) and Path("coded.xlsx").is_file()
    shutil.rmtree(tmp_path / "HF_HOME")


def test_help_lists_the_commands_without_importing_torch():
    program = "import sys; from pf_lightning.cli import main; main(['--help']); sys.exit('torch' in sys.modules)"
    usage = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert all(f"\n  {command} " in usage for command in COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"pf_lightning {command}" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.pretrained
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_outside_the_checkout(source, plates, plates_base, tmp_path):
    python = install(wheel(tmp_path) if source == "wheel" else f"git+{ROOT.as_uri()}", tmp_path / "env")
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    commands = [few_records(name, plates, plates_base, f"runs/{name}") for name in FIT_CONFIGS]
    commands += [
        ["fit", "--config", "demo"],
        ["report", "runs/nearest", "--out", "page"],
        few_records("wandb", plates, plates_base, "runs/wandb"),
        *(["simulate", "--config", name, "--print_config"] for name in ("food101_personal", "vfn_personal")),
    ]
    program = (
        "import json, sys, pf_lightning.files.shipped; from pf_lightning.cli import main\n"
        "assert pf_lightning.files.shipped.CONFIGS.is_relative_to(sys.argv[1])\n"
        "for command in json.loads(sys.argv[2]):\n"
        "    try: status = main(command)\n"
        "    except SystemExit as done: status = done.code\n"
        "    assert status == 0, command"
    )
    subprocess.run([python, "-c", program, site, json.dumps(commands)], cwd=tmp_path, check=True)
    assert (tmp_path / "page/report.html").is_file() and (site / "pf_lightning/py.typed").is_file()
    assert {path.relative_to(site / "pf_lightning/configs") for path in site.rglob("*.yaml")} == {
        path.relative_to(CONFIGS) for path in CONFIGS.rglob("*.yaml")
    }
    assert list(site.glob("*.dist-info/licenses/LICENSE"))
