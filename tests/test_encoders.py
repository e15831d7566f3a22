import copy
import os
import shutil

import pytest
import torch
import torch.nn.functional as F
from reading import read_diary

from pf_lightning import InputError
from pf_lightning.cli import main
from pf_lightning.core.seeding import seeded
from pf_lightning.data.inspection import inspect_photos
from pf_lightning.encoders import Embedder, Encoder, MovingEncoder, TimmEncoder, timm_encoder
from pf_lightning.encoders.timm_encoder import build_network
from pf_lightning.encoders.weights import write_weights
from pf_lightning.experiments.config import instantiate, parse_fit

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def photos(plates):
    return [record.photo for record in read_diary(plates).records()]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PF_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def counting(encoder):
    embedder, batches = Embedder(encoder), []
    run = embedder._run
    embedder._run = lambda pixels: batches.append(len(pixels)) or run(pixels)
    return embedder, batches


@pytest.mark.parametrize(("precision", "least"), [("fp32", 0.999999), ("bf16", 0.999)])
def test_the_fast_path_gives_the_plain_networks_features(tiny_weights, photos, precision, least):
    encoder = TimmEncoder(weights=str(tiny_weights), precision=precision)
    embedder = Embedder(encoder)
    pixels = torch.stack([embedder._pixels(photo.path) for photo in photos])
    plain = F.normalize(encoder.network(encoder.preprocessing.normalise(pixels)), dim=1)
    fast = embedder.embed_photos(photos)
    assert fast.dtype == torch.float32
    assert (fast * plain).sum(1).min() > least


def test_a_feature_does_not_depend_on_its_batch(tiny_encoder, photos, cache):
    together = Embedder(tiny_encoder).embed_photos(photos)
    shutil.rmtree(cache)
    assert torch.equal(Embedder(tiny_encoder).embed_photos(photos[21:22]), together[21:22])
    assert torch.equal(Embedder(tiny_encoder).embed_photos(photos[::-1]), together.flip(0))


def test_each_distinct_photo_is_embedded_once(tiny_encoder, photos, cache):
    embedder, batches = counting(tiny_encoder)
    embedder.embed_photos(photos[:10] * 5)
    assert len(batches) == 1
    later, batches = counting(copy.deepcopy(tiny_encoder))
    later.embed_photos(photos[:10])
    assert batches == []


@pytest.mark.parametrize("damage", [lambda entry: entry[:40], lambda entry: b"", lambda entry: entry[:-1] + b"\x7f"])
def test_a_damaged_entry_is_rebuilt(tiny_encoder, photos, cache, damage):
    good = Embedder(tiny_encoder).embed_photos(photos[:1])
    (entry,) = [path for path in cache.rglob("*") if path.is_file()]
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert torch.equal(Embedder(tiny_encoder).embed_photos(photos[:1]), good)
    assert entry.read_bytes() == whole


def test_changed_weights_preprocessing_or_precision_miss_the_cache(tiny_weights, photos, cache):
    def build(**options):
        return TimmEncoder(weights=str(tiny_weights), **({"precision": "fp32"} | options))

    Embedder(build()).embed_photos(photos[:1])
    nudged = build()
    nudged.network.bn1.running_mean[0] += 1
    for other in (nudged, build(crop=None), build(image_size=48), build(precision="bf16")):
        embedder, batches = counting(other)
        embedder.embed_photos(photos[:1])
        assert batches


def test_an_edited_plug_in_misses_the_cache(tiny_weights, photos):
    def written(forward):
        return type("Mine", (TimmEncoder,), {"forward": forward, "__module__": "mine"})(weights=str(tiny_weights))

    first = Embedder(written(lambda self, images: self.network(images))).embed_photos(photos[:1])
    edited = Embedder(written(lambda self, images: -self.network(images))).embed_photos(photos[:1])
    assert torch.equal(edited, -first)


def test_a_replaced_photo_misses_the_cache(tiny_encoder, photos, tmp_path):
    embedder, path = Embedder(tiny_encoder), tmp_path / "meal.png"
    for photo in photos[:2]:
        shutil.copy(photo.path, path)
        os.utime(path, (0, 0))
        assert torch.equal(embedder.embed_photos([inspect_photos([path])[path]]), embedder.embed_photos([photo]))


def test_an_unwritable_cache_costs_only_time(tiny_encoder, photos, cache):
    cache.write_text("a file where the folder should be")
    assert Embedder(tiny_encoder).embed_photos(photos[:2]).norm(dim=1).tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize("layer", ["layer3", "last", "layer4.0.conv2", None])
def test_only_layers_from_the_named_one_train(tiny_weights, layer):
    encoder = TimmEncoder(weights=str(tiny_weights), precision="fp32").eval()
    moving = MovingEncoder(encoder, layer, CPU).train()
    pixels = torch.randint(256, (3, 3, 32, 32), dtype=torch.uint8)
    outputs = moving(moving.trunk(pixels))
    torch.testing.assert_close(outputs, encoder(encoder.preprocessing.normalise(pixels)), atol=1e-4, rtol=1e-4)
    outputs.sum().backward()
    names = [name for name, _ in encoder.network.named_parameters()]
    start = {"last": "layer4.0", None: "conv1"}.get(layer, layer)
    first = next(i for i, name in enumerate(names) if name.startswith(start))
    assert [name for name, p in moving.encoder.network.named_parameters() if p.grad is not None] == names[first:]
    assert torch.equal(moving.encoder.network.bn1.running_mean, encoder.network.bn1.running_mean)


def test_a_group_norm_network_keeps_it(tmp_path):
    description = {"name": "test_resnet", "norm": "group", "image_size": 32}
    write_weights(
        tmp_path / "gn.safetensors", build_network("test_resnet", 32, "group", pretrained=False)[0], description
    )
    kinds = {type(layer) for layer in TimmEncoder(weights=str(tmp_path / "gn.safetensors")).modules()}
    assert torch.nn.GroupNorm in kinds and torch.nn.BatchNorm2d not in kinds
    with pytest.raises(InputError, match="GroupNorm destroys"):
        TimmEncoder(norm="group")


def test_weights_that_do_not_fit_are_refused(tiny_encoder, tmp_path):
    state = tiny_encoder.network.state_dict()
    torch.save(state, tmp_path / "whole.pth")
    assert torch.equal(TimmEncoder("test_resnet", str(tmp_path / "whole.pth")).network.bn1.bias, state["bn1.bias"])
    with pytest.raises(InputError, match="running_mean"):
        TimmEncoder("test_resnet", str(tmp_path / "whole.pth"), norm="group")
    del state["bn1.bias"]
    torch.save(state, tmp_path / "short.pth")
    with pytest.raises(InputError, match=r"short\.pth.*bn1\.bias"):
        TimmEncoder("test_resnet", str(tmp_path / "short.pth"))


def test_a_checkpoint_runs_no_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": Payload()}, tmp_path / "theirs.ckpt")
    with pytest.raises(InputError, match="could run code"):
        TimmEncoder(weights=str(tmp_path / "theirs.ckpt"))
    assert not (tmp_path / "ran").exists()


def test_no_network_is_one_line_and_never_random_weights(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=r"cannot load the pretrained weights of timm/test_resnet") as refusal:
        TimmEncoder("timm/test_resnet.r160_in1k")
    assert "\n" not in str(refusal.value)


def test_another_power_embeds_nothing_again(tiny_weights, photos, cache):
    plain = Embedder(TimmEncoder(weights=str(tiny_weights))).embed_photos(photos[:3])
    rooted, batches = counting(TimmEncoder(weights=str(tiny_weights), power=0.5))
    torch.testing.assert_close(rooted.embed_photos(photos[:3]), F.normalize(plain.sqrt()))
    assert not batches and not rooted.space.matches(Embedder(TimmEncoder(weights=str(tiny_weights))).space)


def test_encoders_without_torch_weights_are_told_apart():
    def space(name, shift):
        class Outside(Encoder):
            def forward(self, images):
                return F.adaptive_avg_pool2d(images.roll(shift, 1), 2).flatten(1)

        return Embedder(Outside(name, 12)).space

    assert space("mine", 0).matches(space("mine", 0))
    assert not space("mine", 0).matches(space("mine", 1)) and not space("mine", 0).matches(space("yours", 0))


def test_a_timm_model_gets_its_published_size_and_crop_and_saved_files_keep_theirs(plates, tmp_path, monkeypatch):
    build = timm_encoder.build_network

    def untrained(name, size, norm, pretrained):
        with seeded(0):
            return build("test_resnet", size, norm, False)

    def input_of(*options):
        steps = instantiate(parse_fit(options), "model.encoder").preprocessing
        return steps.size, steps.crop

    monkeypatch.setattr(timm_encoder, "build_network", untrained)
    named = ["--config=nearest", "--model.encoder.name=timm/test_resnet.r160_in1k"]
    assert input_of(*named) == (160, 0.95) and input_of(*named, "--model.encoder.crop=null") == (160, None)
    assert input_of(*named, "--model.encoder.image_size=64") == (64, 0.95)
    assert input_of(*named, "--model.encoder.image_size=null", "--model.encoder.crop=0.875") == (224, 0.875)
    for shipped in ("--config=personal_dinov2", "--config=nearest", "--model.encoder.name=resnet50"):
        assert input_of(shipped) == (224, 0.875)
    training = ["--model.ssl=SimSiam", "--model.ssl.width=32", "--model.train_from=last", "--save_encoders=true"]
    data = [f"--data.path={plates}", "--data.people=synthetic1", "--data.max_records=1"]
    assert main(["fit", *named, *training, *data, f"--out={tmp_path}"]) == 0
    assert "image_size: 160\n      crop: 0.95" in (tmp_path / "config.yaml").read_text()
    assert input_of(f"--model.encoder.weights={tmp_path / 'people/0001.encoder.safetensors'}") == (160, 0.95)
