"""Ray runs only in a network namespace that has nothing but loopback, with its outside contacts switched off."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from fitting import SSL, fit, fit_arguments, read
from pytorch_lightning import Callback

from pf_lightning.cli import main

ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


class Doomed(Callback):
    """Notes where each record runs. The first time that it meets one chosen record, it waits for its node to die."""

    def __init__(self, notes: str):
        self.notes = Path(notes)

    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        import ray

        node = ray.get_runtime_context().get_node_id()
        with (self.notes / batch.person).open("a") as log:
            print(batch.step, node, file=log)
        if batch.step == 8 and node == (self.notes / "second node").read_text():
            (self.notes / "ready").touch()
            time.sleep(120)


@pytest.fixture
def on_cluster(tmp_path):
    """Runs a command in `tmp_path` against two nodes of one core each."""
    pytest.importorskip("ray")
    if not (shutil.which("unshare") and shutil.which("ip")) or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("needs `unshare` and `ip`, and leave to make a network namespace")
    notes, home = tmp_path / "notes", tmp_path / "home"
    for folder in (notes, home):
        folder.mkdir()
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    environment = os.environ | {
        "HOME": str(home),
        "PYTHONPATH": os.pathsep.join(map(str, Path(__file__).parents[:2])),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:8099",
    }

    def run(arguments):
        command = [*ISOLATED, sys.executable, __file__, notes, json.dumps(arguments)]
        subprocess.run(command, env=environment, cwd=tmp_path, check=True, timeout=400)

    return run


@pytest.mark.slow
def test_a_sweeps_fits_run_side_by_side(on_cluster, tiny_weights, plates, tmp_path):
    data = [f"--data.path={plates}", f"--model.encoder.weights={tiny_weights}", "--data.people=synthetic1"]
    options = ["--count=1", "--seeds", "0", "1", "--trainer.logger=false", "--trainer.callbacks+=test_sweep.Meeting"]
    on_cluster(["sweep", "sweeps/window", *data, *options, "--out=out"])
    assert list(read(tmp_path / "out/ranking.csv").loc[0, ["seeds", "failure"]]) == ["2", ""]


@pytest.mark.slow
def test_a_node_lost_midway_loses_and_doubles_nobody(on_cluster, tiny_weights, plates, tmp_path):
    notes = tmp_path / "notes"
    watch = ["--trainer.callbacks+", "test_ray.Doomed", "--trainer.callbacks.notes", notes, "--checkpoint_seconds", 0]
    on_cluster(fit_arguments(tiny_weights, plates, tmp_path / "ray", *SSL, *watch))

    fit(tiny_weights, plates, tmp_path / "local", *SSL, "--threads", 1)
    for name in ("predictions.csv", "diagnostics.csv"):
        assert (tmp_path / "ray" / name).read_bytes() == (tmp_path / "local" / name).read_bytes()
    visits = [
        [line.split() for line in (notes / person).read_text().splitlines()] for person in set(read(plates).person)
    ]
    (moved,) = [log for log in visits if len({node for _, node in log}) == 2]
    assert [int(step) for step, _ in moved] == [*range(1, 9), *range(8, 21)]


class UsageMock(BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_response(200)
        self.end_headers()


def run_on_two_nodes(notes, arguments):
    from ray.cluster_utils import Cluster

    threading.Thread(target=HTTPServer(("127.0.0.1", 8099), UsageMock).serve_forever, daemon=True).start()
    size = {"num_cpus": 1, "object_store_memory": 100 << 20}
    cluster = Cluster(initialize_head=True, head_node_args={"include_dashboard": False, **size})
    try:
        second = cluster.add_node(**size)
        (notes / "second node").write_text(second.node_id)

        def lose_the_node():
            while not (notes / "ready").exists():
                time.sleep(0.1)
            cluster.remove_node(second, allow_graceful=False)

        threading.Thread(target=lose_the_node, daemon=True).start()
        return main([*arguments, "--ray_address", cluster.address])
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    sys.exit(run_on_two_nodes(Path(sys.argv[1]), json.loads(sys.argv[2])))
