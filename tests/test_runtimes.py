"""The fast ways of running a network, each against the plain one."""

import copy
import os
import random
import shutil
import subprocess
import sys
import threading
import time

import pytest
import torch
import torch.nn.functional as F
from personalizer_parts import Colours
from PIL import Image
from reading import read_diary
from test_hub import FOODS, write_model
from torch import nn

from pf_lightning import InputError, Personalizer
from pf_lightning.core.seeding import seeded
from pf_lightning.data.vocabulary import shipped_food_list
from pf_lightning.encoders import Embedder, MovingEncoder, SiglipEncoder, hardware
from pf_lightning.encoders.frozen import frozen_copy
from pf_lightning.encoders.fused import FusedConv
from pf_lightning.encoders.hardware import CPU, compute_dtype, has_onednn_kernels
from pf_lightning.encoders.int8 import Int8Linear
from pf_lightning.encoders.pieces import read_pieces
from pf_lightning.encoders.threads import map_ahead

on_x86 = pytest.mark.skipif(not has_onednn_kernels(CPU, torch.int8), reason="needs an x86 CPU with AVX2")


@pytest.mark.parametrize("storage", ["whole", "shards", "pickled"])
@torch.no_grad()
def test_our_siglip_gives_what_transformers_does(tmp_path, storage):
    from transformers import AutoTokenizer, SiglipModel

    theirs = SiglipModel.from_pretrained(write_model(tmp_path, 0))
    with seeded(0):
        images = torch.randn(2, 3, 16, 16)
        for weight in theirs.parameters():  # Biases start at 0, and norms at 1.
            weight.add_(0.2 * torch.randn_like(weight))
    theirs = copy.deepcopy(theirs)
    (tmp_path / "model.safetensors").unlink()
    if storage == "pickled":
        torch.save(theirs.state_dict(), tmp_path / "pytorch_model.bin")
    else:
        theirs.save_pretrained(tmp_path, max_shard_size="5KB" if storage == "shards" else "1GB")
    ours = SiglipEncoder(str(tmp_path))
    expected = theirs.vision_model(images).pooler_output
    torch.testing.assert_close(ours(images), expected)
    torch.testing.assert_close(ours.look(images)[0][:, 0], expected)
    ids = AutoTokenizer.from_pretrained(tmp_path)(FOODS, padding="max_length", max_length=64, return_tensors="pt")
    texts = theirs.text_model(ids.input_ids).pooler_output
    torch.testing.assert_close(ours.embed_names(FOODS, CPU, torch.float32), texts)
    assert ours.temperature == pytest.approx(float((-theirs.logit_scale).exp()))


@pytest.mark.pretrained
def test_the_cut_down_tokenizer_gives_the_whole_ones_tokens(tmp_path):
    towers, chance = SiglipEncoder()._towers, random.Random(0)
    texts = ["", "  a  b\n\n", "ag 条", "<eos> x <b> <0x41>", "🍕🫠 𠜎", "x" * 500, "rice " * 200, "\t\x00"]
    texts += ["".join(chr(chance.randrange(32, 0x3000)) for _ in range(12)) for _ in range(100)]
    texts = [text.lower() for text in (*texts, *list(shipped_food_list())[::20])]
    pieces, expected = read_pieces(towers.files.folder, towers.identity), towers._tokens(texts).input_ids.tolist()
    assert pieces(texts, 64) == expected
    assert [pieces([text], 64)[0] for text in texts[:10]] == expected[:10]

    # A later process takes the index from the cache, and has no need of tokenizer.json.
    shutil.copy(towers.files.folder / "tokenizer_config.json", tmp_path)
    assert read_pieces(tmp_path, towers.identity)(texts, 64) == expected


@on_x86
def test_int8_survives_huge_channels_and_keeps_rows_apart():
    with seeded(0):
        layer, rows = nn.Linear(256, 64), torch.randn(2, 20, 256)
    rows[..., 3] *= 40
    layer.weight.data[:, 3] /= 40
    rows[0, 0], rows[0, 1] = 0, 1000 * rows[0, 1]
    fast, exact = Int8Linear(layer), layer(rows).detach()
    assert ((fast(rows) - exact).norm(dim=2) < 0.08 * exact.norm(dim=2)).all()
    torch.testing.assert_close(fast(rows[1:, 5:6]), fast(rows)[1:, 5:6])


@on_x86
def test_int8_does_not_overflow_with_avx2_alone(monkeypatch):
    script = """
import torch
from pf_lightning.encoders.int8 import Int8Linear
layer, rows = torch.nn.Linear(64, 16, bias=False), torch.zeros(16, 64)
layer.weight.data.zero_()
layer.weight.data[:, ::32] = rows[:, ::32] = 1  # Once turned, every value is the largest.
torch.testing.assert_close(Int8Linear(layer)(rows), torch.full((16, 16), 2.0))
"""
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    subprocess.run([sys.executable, "-c", script], check=True)


@on_x86
@pytest.mark.parametrize(("bf16", "suits", "chosen"), [(1, 1, "bf16"), (0, 1, "int8"), (0, 0, "fp32")])
def test_the_processors_features_choose_the_precision(monkeypatch, bf16, suits, chosen):
    monkeypatch.setattr(hardware, "_has_native_bf16", lambda device: bf16)
    assert hardware.precision_name(compute_dtype("auto", CPU, suits)) == chosen
    with pytest.raises(InputError, match="only for the default"):
        compute_dtype("int8", CPU)


@on_x86
@pytest.mark.pretrained
def test_siglip_in_int8_is_the_same_feature_space_and_trains_in_fp32(plates):
    photos = [record.photo.path for record in read_diary(plates).records()][:2]
    exact, fast = (Embedder(SiglipEncoder(precision=precision)) for precision in ("fp32", "int8"))
    assert fast.space == exact.space and fast._cache.folder != exact._cache.folder
    for photo in photos:
        assert 0.99 < float(fast.embed(photo) @ exact.embed(photo)) < 0.99999
    assert MovingEncoder(fast.encoder, "last", CPU).dtype == torch.float32


@pytest.mark.pretrained
def test_a_start_imports_nothing_that_it_does_not_use(plates, tmp_path):
    me, photo = Personalizer(), next(plates.parent.glob("plates/*"))
    me.learn(photo, "dal")
    me.save(tmp_path / "me.pf")
    script = """
import sys
from pf_lightning import Personalizer
from pf_lightning.cli import main
assert main(["predict", *sys.argv[1:]]) == 0
Personalizer().embedder.embed_names.compute(["a dish of my own"])
slow = {"transformers", "torchvision", "timm", "pandas", "pytorch_lightning", "torch._dynamo", "scipy", "sympy"}
unused = slow & set(sys.modules)
assert not unused, unused
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "me.pf", photo], check=True)


class Odd(nn.Module):
    """Convolutions whose results are reused, broadcast or padded oddly, beside a plain residual one."""

    def __init__(self):
        super().__init__()
        options = [{"padding": 1}] * 3 + [{"padding": 1, "padding_mode": "reflect"}, {"padding": "same"}]
        self.convs = nn.ModuleList(nn.Sequential(nn.Conv2d(4, 4, 3, **own), nn.BatchNorm2d(4)) for own in options)
        self.relu = nn.ReLU()

    def forward(self, images):
        reused = self.convs[0](images)
        residual = self.relu(self.convs[1](self.relu(reused)) + images)
        mean = residual.mean((2, 3), keepdim=True)
        broadcast = self.relu(mean + self.convs[2](residual))
        return self.convs[4](self.relu(self.convs[3](broadcast))) + reused + residual


@on_x86
@torch.no_grad()
def test_fusing_keeps_the_function_at_any_input_shape():
    with seeded(0):
        network, inputs = Odd().eval(), [torch.randn(2, 4, 8, 8), torch.randn(1, 4, 13, 5)]
    frozen = frozen_copy(network, CPU, torch.float32)
    assert sum(isinstance(layer, FusedConv) for layer in frozen.modules()) == 3
    for images in inputs:
        torch.testing.assert_close(copy.deepcopy(frozen)(images), network(images))


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_workers_have_one_core_each_and_leave_the_hosts_threads_alone(two_threads):
    assert list(map_ahead(lambda item: (item, torch.get_num_threads()), range(9), 2)) == [(n, 1) for n in range(9)]
    later = []
    thread = threading.Thread(target=lambda: later.append(torch.get_num_threads()))
    thread.start()
    thread.join()
    assert later == [torch.get_num_threads()] == [2]


def test_photos_side_by_side_come_in_order_and_a_bad_one_is_named(tiny_encoder, plates, two_threads):
    embedder, paths = Embedder(tiny_encoder), [record.photo.path for record in read_diary(plates).records()]
    together = torch.cat(list(embedder.look_each([(path, "") for path in paths])))
    assert F.cosine_similarity(together, torch.cat(list(map(embedder.look, paths)))).min() > 0.9999
    with pytest.raises(InputError, match="the last one"):
        list(embedder.look_each([*((path, "") for path in paths), (b"no photo", "the last one")]))


def test_one_unloaded_image_may_be_in_a_batch_many_times(tiny_encoder, plates, two_threads):
    embedder = Embedder(tiny_encoder)
    for path in sorted(plates.parent.glob("plates/*"))[:8]:
        together = torch.cat(list(embedder.look_each([(Image.open(path), "")] * 32)))
        assert (together @ embedder.look(path)[0]).min() > 0.9999


class Hooked(Colours):
    """Keeps its output on itself, as an encoder that reads a layer through a hook does."""

    def forward(self, images):
        self.caught = super().forward(images)
        time.sleep(0.02)
        return self.caught


def test_a_plug_in_is_never_run_in_two_threads_of_ours(plates, two_threads):
    photos = [(record.photo.path, "") for record in read_diary(plates).records()]
    hooked, plain = (torch.cat(list(Embedder(encoder).look_each(photos))) for encoder in (Hooked(), Colours()))
    assert torch.equal(hooked, plain)


@pytest.mark.parametrize(
    ("chosen", "spins"), [({}, "1000"), ({"GOMP_SPINCOUNT": "7"}, "7"), ({"OMP_WAIT_POLICY": "active"}, "None")]
)
def test_threads_stop_spinning_soon_unless_the_user_says_otherwise(chosen, spins):
    script = "import os, pf_lightning; print(os.environ.get('GOMP_SPINCOUNT'))"
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name} | chosen
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).strip() == spins
