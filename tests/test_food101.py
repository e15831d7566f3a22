import hashlib
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from reading import read_diary
from torchvision.datasets import Food101

from pf_lightning.cli import main
from pf_lightning.simulation.food101 import download_food101


@pytest.fixture
def server(plates_base, tmp_path_factory, monkeypatch):
    """Serves drawn plates as the Food-101 archive on loopback, in the real one's place."""
    folder = tmp_path_factory.mktemp("archive")
    (folder / "train.json").write_text(json.dumps({"peas": ["peas/0000"]}))
    with tarfile.open(folder / "food-101.tar.gz", "w:gz") as archive:
        archive.add(plates_base, "food-101/images")
        archive.add(folder / "train.json", "food-101/meta/train.json")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            if self.headers["Method"] != "HEAD":  # how torchvision looks for a redirect
                self.server.downloads += 1
                self.wfile.write(self.server.content)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content, server.downloads = (folder / "food-101.tar.gz").read_bytes(), 0
        monkeypatch.setattr(Food101, "_URL", f"http://127.0.0.1:{server.server_port}/food-101.tar.gz")
        monkeypatch.setattr(Food101, "_MD5", hashlib.md5(server.content).hexdigest())
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def command(tiny_weights, tmp_path):
    paths = [f"--photos={tmp_path / 'food-101'}", f"--out={tmp_path / 'out'}", f"--encoder_weights={tiny_weights}"]
    sizes = ["--people=2", "--records=12", "--mean_foods=5", "--short_records=5"]
    return ["simulate", "--config=food101_personal", "--download=food101", *paths, *sizes]


def test_it_downloads_once_and_can_be_run_again(server, command, tmp_path):
    assert main(command) == 0
    assert main(command) == 0
    assert server.downloads == 1
    assert len(list(read_diary(tmp_path / "out/patterns.csv").records())) == 24
    assert sorted(path.name for path in tmp_path.iterdir()) == ["food-101", "out"]


def test_a_cut_download_is_refused_and_tried_again(server, command, tmp_path, capsys):
    whole, server.content = server.content, server.content[:1000]
    assert main(command) == 2
    assert "Food-101 was not downloaded" in capsys.readouterr().err
    assert not (tmp_path / "food-101").exists()
    server.content = whole
    assert main(command) == 0


def test_an_interrupted_unpacking_is_finished_from_the_same_archive(server, tmp_path, monkeypatch):
    def interrupted(archive, folder, **options):
        for part in ("images", "meta"):
            (tmp_path / folder / "food-101" / part).mkdir(parents=True)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(tarfile.TarFile, "extractall", interrupted)
        with pytest.raises(KeyboardInterrupt):
            download_food101(tmp_path / "food-101")
    download_food101(tmp_path / "food-101")
    assert (len(list(tmp_path.glob("food-101/images/*/*.png"))), server.downloads) == (48, 1)
