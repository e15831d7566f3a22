import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import torch
from pytorch_lightning import Callback
from reading import read_diary

from pf_lightning.cli import main
from pf_lightning.core.errors import InputError, TrainingError
from pf_lightning.data.photos import load_photo
from pf_lightning.encoders import Embedder, TimmEncoder
from pf_lightning.pretraining.datamodule import CollectionDataModule, DataSettings
from pf_lightning.pretraining.job import TrainerSettings, pretrain
from pf_lightning.pretraining.module import LOGIT_SCALE, ModelSettings, PretrainingModule
from pf_lightning.simulation.plates import FOODS, write_plates_collection

TINY = {"start": "random", "name": "test_resnet", "image_size": 32, "precision": "fp32", "lr": 0.01}


def command(photos, out, *extra):
    model = [f"--model.{name}={value}" for name, value in TINY.items()]
    rest = ["--data.batch_size=16", "--data.workers=0", "--trainer.max_epochs=1", "--trainer.accelerator=cpu"]
    return ["pretrain", "--config=pretrain", f"--data.path={photos}", f"--out={out}", *model, *rest, *extra]


def train(photos, out, epochs, resume=False, callbacks=(), **model):
    data = DataSettings(str(photos), val_share=0.25, batch_size=16, workers=0)
    return pretrain(out, ModelSettings(**TINY | model), data, TrainerSettings(epochs, "cpu"), 0, resume, callbacks)


@pytest.fixture(scope="module")
def finished(plates_base, tmp_path_factory):
    out = tmp_path_factory.mktemp("pretrained")
    assert main(command(plates_base, out)) == 0
    return out


@pytest.mark.parametrize("norm", ["batch", "group"])
def test_it_learns_and_the_encoder_gets_the_same_classifier(tmp_path, norm):
    photos = write_plates_collection(tmp_path / "photos", photos=24)
    for food in list(FOODS)[3:]:
        shutil.rmtree(photos / food)
    module = train(photos, tmp_path / "run", epochs=15, norm=norm, lr=0.003).eval()
    metrics = pd.read_csv(tmp_path / "run/metrics.csv")
    assert metrics.epoch.tolist() == list(range(1, 16))
    assert metrics.val_accuracy.iloc[-1] > 0.6  # chance is a third

    encoder = TimmEncoder(weights=str(tmp_path / "run/last.ckpt"), precision="fp32")
    assert any(isinstance(layer, torch.nn.BatchNorm2d) for layer in encoder.modules()) == (norm == "batch")
    assert encoder.head.labels == sorted(list(FOODS)[:3])
    held_out = CollectionDataModule(DataSettings(str(photos), val_share=0.25), 32).held_out
    features = Embedder(encoder, "cpu").embed_photos([photo for photo, _ in held_out])
    scores = features @ encoder.head.weight.T + encoder.head.bias
    steps = encoder.preprocessing
    pixels = torch.stack([steps.pixels(load_photo(photo.path, steps.short_side)) for photo, _ in held_out])
    torch.testing.assert_close(LOGIT_SCALE * scores, module(pixels), atol=1e-3, rtol=1e-3)
    hits = scores.argmax(dim=1) == torch.tensor([target for _, target in held_out])
    assert hits.float().mean() == pytest.approx(metrics.val_accuracy.iloc[-1], abs=1e-4)


def test_a_resumed_run_equals_an_unbroken_one(plates_base, tmp_path):
    class Interrupt(Callback):
        def on_train_batch_end(self, trainer, *_):
            if trainer.current_epoch == 1:
                raise RuntimeError("power cut")

    train(plates_base, tmp_path / "whole", epochs=3)
    with pytest.raises(RuntimeError, match="power cut"):
        train(plates_base, tmp_path / "broken", epochs=3, callbacks=[Interrupt()])
    assert len(pd.read_csv(tmp_path / "broken/metrics.csv")) == 1
    train(plates_base, tmp_path / "broken", epochs=3, resume=True)
    whole, resumed = (torch.load(tmp_path / run / "last.ckpt", weights_only=True) for run in ("whole", "broken"))
    torch.testing.assert_close(resumed["state_dict"], whole["state_dict"], atol=0, rtol=0)
    assert resumed["history"] == whole["history"]


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ([], "add --resume"),
        (["--resume", "--model.norm=group"], "model.norm was batch"),
        (["--resume", "--seed_everything=1"], "seed_everything was 0"),
    ],
)
def test_an_earlier_run_is_kept(plates_base, finished, capsys, extra, cause):
    before = {path.name: path.read_bytes() for path in finished.iterdir()}
    assert main(command(plates_base, finished, *extra)) == 2
    assert cause in capsys.readouterr().err
    assert {path.name: path.read_bytes() for path in finished.iterdir()} == before


def test_a_finished_run_can_be_extended_from_its_saved_config(finished, tmp_path):
    out = shutil.copytree(finished, tmp_path / "run")
    resume = ["pretrain", f"--config={out / 'pretrain.yaml'}", f"--out={out}", "--resume"]
    assert main(resume) == 0
    assert main([*resume, "--trainer.max_epochs=2"]) == 0
    assert pd.read_csv(out / "metrics.csv").epoch.tolist() == [1, 2]
    assert sorted(path.name for path in out.iterdir()) == ["last.ckpt", "metrics.csv", "pretrain.yaml"]
    assert (finished / "last.ckpt").exists()


def test_resume_runs_no_code_from_the_checkpoint(plates_base, finished, tmp_path, capsys):
    out = shutil.copytree(finished, tmp_path / "run")
    torch.save(torch.load(out / "last.ckpt") | {"extra": DataSettings("any object")}, out / "last.ckpt")
    assert main(command(plates_base, out, "--resume")) == 2
    assert "could run code" in capsys.readouterr().err


def test_no_copy_of_a_held_out_picture_is_trained_on(plates_base, tmp_path):
    photos = shutil.copytree(plates_base, tmp_path / "photos")
    for path in list(photos.glob("*/*.png")):
        load_photo(path).save(path.with_suffix(".bmp"))
        load_photo(path).resize((48, 48)).save(path.with_suffix(".jpg"))
    data = CollectionDataModule(DataSettings(str(photos), val_share=0.5), 32)
    pictures = [photo.picture for photo, _ in data.training + data.held_out]
    assert len(pictures) == len(set(pictures)) == 2 * len(data.held_out) == 48


def test_a_run_that_kept_resized_copies_resumes(plates_base, tmp_path):
    photos, out = shutil.copytree(plates_base, tmp_path / "photos"), tmp_path / "run"
    load_photo(photos / "peas/0000.png").resize((48, 48)).save(photos / "peas/sent.jpg")
    train(photos, out, 1)
    content = torch.load(out / "last.ckpt")
    del content["format"], content["resized_copies"]
    split = CollectionDataModule(DataSettings(str(photos), val_share=0.25), 32, resized_copies=False)
    assert len(split.training + split.held_out) == 49
    content["recipe"]["the photos"] = split.fingerprint()
    torch.save(content, out / "last.ckpt")
    for epochs in (2, 3):
        assert len(train(photos, out, epochs, resume=True).history) == epochs


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format": 3}, "Upgrade pf_lightning"), ({"history": None}, "damaged, or no checkpoint of pretrain (history")],
)
def test_a_later_or_damaged_checkpoint_is_named(plates_base, finished, tmp_path, capsys, change, cause):
    out = shutil.copytree(finished, tmp_path / "run")
    torch.save(torch.load(out / "last.ckpt") | change, out / "last.ckpt")
    assert main(command(plates_base, out, "--resume")) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("description", [["test_resnet"], {"image_size": "large"}, {"format": 2}])
def test_an_unusable_description_of_the_encoder_is_named(finished, tmp_path, description):
    torch.save(torch.load(finished / "last.ckpt") | {"pf_lightning": description}, tmp_path / "last.ckpt")
    with pytest.raises(InputError, match="description of an encoder"):
        TimmEncoder(weights=str(tmp_path / "last.ckpt"))


def test_divergence_saves_no_checkpoint(plates_base, tmp_path):
    with pytest.raises(TrainingError, match="diverged"):
        train(plates_base, tmp_path, epochs=3, lr=1e30)
    assert not (tmp_path / "last.ckpt").exists()


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--data.val_share=1", "val_share"),
        ("--model.name=no_such_net", "no model of that name"),
        ("--trainer.accelerator=abacus", "no device 'abacus'"),
        ("--trainer.max_epochs=0", "max_epochs"),
    ],
)
def test_bad_options_are_named_and_write_nothing(plates_base, tmp_path, capsys, option, cause):
    assert main(command(plates_base, tmp_path / "run", option)) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.pretrained
def test_published_weights_are_the_start_only_on_request():
    name = "timm/resnet18.a1_in1k"
    published = TimmEncoder(name).network.conv1.weight
    for start in ("published", "random"):
        network = PretrainingModule(ModelSettings(start, name, "group"), ["a", "b"]).network
        assert torch.equal(network.conv1.weight, published) == (start == "published")


@pytest.mark.slow
def test_two_processes_share_the_training_and_the_held_out_photos(plates_base, tmp_path):
    photos = shutil.copytree(plates_base, tmp_path / "photos")
    shutil.rmtree(photos / "tofu")  # seven held-out photos do not divide between two
    options = ["--trainer.devices=2", "--data.batch_size=8"]
    loopback = os.environ | {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    for extra in ([], ["--resume", "--trainer.max_epochs=2"]):
        arguments = [sys.executable, "-m", "pf_lightning", *command(photos, tmp_path / "run", *options, *extra)]
        subprocess.run(arguments, env=loopback, check=True, timeout=300)
    checkpoint = torch.load(tmp_path / "run/last.ckpt", weights_only=True)
    assert checkpoint["global_step"] == 2 * (35 // (2 * 8))
    encoder = TimmEncoder(weights=str(tmp_path / "run/last.ckpt"), precision="fp32")
    held_out = CollectionDataModule(DataSettings(str(photos)), 32).held_out
    features = Embedder(encoder, "cpu").embed_photos([photo for photo, _ in held_out])
    predicted = (features @ encoder.head.weight.T + encoder.head.bias).argmax(dim=1).tolist()
    hits = sum(guess == target for guess, (_, target) in zip(predicted, held_out, strict=True))
    assert checkpoint["history"][-1]["val_accuracy"] == pytest.approx(hits / 7)


def test_fit_scores_the_head_as_the_cnn_row(finished, plates, plates_base, tmp_path):
    weights = finished / "last.ckpt"
    data = [f"--data.path={plates}", f"--data.base={plates_base}", "--data.people=[synthetic1]"]
    options = [*data, f"--model.encoder.weights={weights}", f"--out={tmp_path}"]
    assert main(["fit", "--config=frozen_baselines", *options]) == 0
    encoder = TimmEncoder(weights=str(weights))
    features = Embedder(encoder).embed_photos([record.photo for record in read_diary(plates).patterns["synthetic1"]])
    best = (features @ encoder.head.weight.T + encoder.head.bias).argmax(dim=1)
    rows = pd.read_csv(tmp_path / "predictions.csv").query("method == 'cnn'")
    assert rows.prediction.tolist() == [encoder.head.labels[index] for index in best]
