"""Reading offline runs back with wandb's own reader."""

import json
import os
import subprocess

import pytest


@pytest.fixture(scope="module", autouse=True)
def wandb_home(tmp_path_factory):
    """Keeps wandb's caches out of the user's home, and stops its service afterwards."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_ARTIFACT_DIR"):
            patch.setenv(name, str(tmp_path_factory.mktemp("wandb")))
        patch.setenv("WANDB_MODE", "offline")
        yield
        import wandb

        wandb.teardown()


def offline_runs(folder):
    return sorted((folder / "wandb").glob("offline-run-*"))


def read_run(run, query, *options):
    """What `wandb leet QUERY` prints, without the seconds that starting its Python wrapper takes."""
    from wandb.util import get_core_path

    assert os.environ["WANDB_ERROR_REPORTING"] == "false"
    command = [get_core_path(), "leet", query, "--no-observability", *options, str(next(run.glob("*.wandb")))]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
