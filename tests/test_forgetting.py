"""What stays on the disk, who can read it, and how the cache is kept small."""

import hashlib
import os
import threading

import pytest
import torch
from personalizer_parts import Colours, made_up
from PIL import Image

from pf_lightning import InputError, Personalizer
from pf_lightning.cli import main
from pf_lightning.data.inspection import inspect_photos
from pf_lightning.encoders.cache import FeatureCache
from pf_lightning.files.atomic import replacing, write_file
from pf_lightning.files.folders import claim

COLOURS = Colours()


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("PF_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()


def files(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def cache_of(source):
    return FeatureCache(source, torch.device("cpu"), torch.float32)


def put(root, namespace, key, content=None):
    """With no content, an entry as release 0.1.0 wrote it."""
    path = root / (namespace * 32) / key[:2] / key
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content or hashlib.sha256(f"{namespace * 32}/{key}1234".encode()).digest() + b"1234")
    return path


def test_forget_and_relabel_clear_every_namespace(root, tmp_path):
    Image.new("RGB", (32, 32), "olive").save(tmp_path / "meal.png")
    (photo,) = inspect_photos([tmp_path / "meal.png"]).values()
    me = Personalizer(encoder=Colours(), vocabulary=["tea"])
    me.embedder.embed_photos([photo])
    cache_of("another encoder").put(photo.digest, torch.ones(3))
    record = me.learn(photo.path, ["Nan’s Tonic", "shared side"])
    other = me.learn(made_up(me, 0), ["shared side", "slip of the pen"])
    me.predict(photo.path)
    old_feature, old_name = put(root, "a", photo.digest), put(root, "a", "t" + sha("nan’s tonic"))
    half_written = old_feature.with_name(f".{'0' * 32}.partial")
    half_written.write_bytes(b"12")
    foreign = put(root, "b", photo.digest, b"another program keeps the photo here")
    before = files(root)

    me.relabel(other, "shared side")
    assert [path.name for path in before - files(root)] == [sha("slip of the pen")]
    before = files(root)
    me.forget(record)
    gone = before - files(root)
    assert {old_feature, old_name, half_written} < gone and len(gone) == 6
    assert [path for path in files(root) if path.name == photo.digest] == [foreign]
    assert sha("shared side") in {path.name for path in files(root)}


def test_a_save_removes_what_killed_saves_of_that_state_left(tmp_path):
    me = Personalizer("nearest", encoder=COLOURS)
    record = me.learn(made_up(me, 0), "tonic")
    unfinished = [replacing(tmp_path / name) for name in ("me.pf", "you.pf")]
    mine, yours = (writing.__enter__() for writing in unfinished)
    released, foreign = (tmp_path / f".{digit * 32}.partial" for digit in "01")
    for scratch in (mine, yours, released, foreign):
        scratch.write_bytes(b"a table" if scratch == foreign else me.to_bytes())
        os.utime(scratch, (0, 0))
    me.forget(record)
    me.save(tmp_path / "me.pf")
    assert files(tmp_path) == {tmp_path / "me.pf", yours, foreign}


def test_a_save_lets_a_live_writer_finish(tmp_path):
    me = Personalizer("nearest", encoder=COLOURS)
    saving = threading.Thread(target=me.save, args=[tmp_path / "me.pf"])
    with replacing(tmp_path / "me.pf") as scratch:
        scratch.write_bytes(me.to_bytes())
        saving.start()
        while saving.is_alive() and not (tmp_path / "me.pf").exists():
            saving.join(0.01)
        saving.join(0.1)
        assert scratch.exists()
    saving.join()


def test_new_files_and_folders_are_private_and_chosen_permissions_stay(root, tmp_path):
    with claim(tmp_path / "runs/one", "run", "run.json"), replacing(tmp_path / "runs/one/people/a.csv") as scratch:
        assert scratch.stat().st_mode & 0o077 == 0
    cache_of("mine").put(sha("a"), torch.ones(3))
    with Personalizer.editing(tmp_path / "states/me.pf", "nearest", encoder=COLOURS):
        pass
    made = [path for path in tmp_path.rglob("*") if path.suffix != ".lock"]  # Empty, and old filelocks set their mode.
    assert {path.stat().st_mode & 0o777 for path in made} == {0o600, 0o700}
    (tmp_path / "runs/one/people/a.csv").chmod(0o640)
    write_file(tmp_path / "runs/one/people/a.csv", "again")
    assert (tmp_path / "runs/one/people/a.csv").stat().st_mode & 0o777 == 0o640
    released = put(root, "a", sha("a")).parent.parent
    released.chmod(0o755)
    cache_of("mine")
    assert released.stat().st_mode & 0o077 == 0


def test_the_cache_stays_under_its_limit_and_drops_the_oldest(root, monkeypatch):
    monkeypatch.setenv("PF_CACHE_GB", "0.0004")
    cache, keys = cache_of("mine"), [sha(str(number)) for number in range(300)]
    for number, key in enumerate(keys):
        cache.put(key, torch.ones(1000))
        os.utime(cache.folder / key[:2] / key, (number, number))
    assert 300_000 < sum(path.stat().st_size for path in files(root)) <= 400_000
    assert cache.get(keys[0]) is None and cache.get(keys[-1]) is not None
    monkeypatch.setenv("PF_CACHE_GB", "a lot")
    with pytest.raises(InputError, match="PF_CACHE_GB is"):
        cache.put(keys[0], torch.ones(1))


def test_the_command_shows_and_clears_only_our_entries(root, tmp_path, capsys):
    cache_of("mine").put(sha("a"), torch.ones(250_000))
    notes = put(root, "a", "t" + sha("dal")).with_name("notes.txt")
    foreign = {put(root, "b", sha("a"), b"another program's"), notes, root / "diary.csv"}
    for path in (notes, root / "diary.csv"):
        path.write_text("mine")
    linked = put(tmp_path / "elsewhere", "c", sha("a"))
    (root / ("c" * 32)).symlink_to(linked.parent.parent)
    assert main(["cache"]) == 0
    assert "holds 2 entries, 1.0 MB. Its limit is 5 GB" in capsys.readouterr().out
    assert main(["cache", "--clear"]) == 0
    assert "holds 0 entries" in capsys.readouterr().out
    assert files(root) == foreign and linked.exists()
