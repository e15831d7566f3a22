"""Fetching models, from a stand-in for the hub on loopback that serves a tiny random SigLIP."""

import hashlib
import json
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import torch
import yaml
from huggingface_hub import constants
from safetensors.torch import load_file, save_file

from pf_lightning import InputError, Personalizer
from pf_lightning.cli import main
from pf_lightning.core.labels import food_key
from pf_lightning.core.seeding import seeded
from pf_lightning.data.vocabulary import shipped_food_list
from pf_lightning.encoders import Embedder, SiglipEncoder
from pf_lightning.encoders.hub import PINS, split_revision
from pf_lightning.encoders.weights import write_weights
from pf_lightning.experiments.config import parse_fit
from pf_lightning.files.shipped import CONFIGS

NAME, FIRST, SECOND = "google/siglip-tiny", "1" * 40, "2" * 40
FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
FOODS = ["rice", "dal", "pho"]


def write_model(folder, seed):
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast, SiglipConfig, SiglipModel

    size = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = size | {"vocab_size": 5, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
    with seeded(seed):
        config = SiglipConfig(text_config=text, vision_config=size | {"image_size": 16, "patch_size": 8})
        SiglipModel(config).save_pretrained(folder)
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(["_", "?", *FOODS])}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="_").save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {commit: write_model(tmp_path_factory.mktemp("model"), commit) for commit in (FIRST, SECOND)}


@pytest.fixture
def hub(models, tmp_path, monkeypatch):
    """`main` is its newest commit, and the download of the file named in `cut` breaks off half way."""
    state = SimpleNamespace(main=FIRST, cut=None, requests=0, cache=tmp_path / "hub")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            path = self.path.partition("?")[0]
            commit, name = next((one for one in models if one in path), state.main), path.rpartition("/")[2]
            files = {file: (models[commit] / file).read_bytes() for file in FILES}
            tags = {file: hashlib.sha1(content).hexdigest() for file, content in files.items()}
            tree = [{"type": "file", "path": file, "size": len(files[file]), "oid": tags[file]} for file in FILES]
            about = {"id": NAME, "sha": commit, "siblings": [{"rfilename": file} for file in FILES]}
            body = files.get(name) or json.dumps(tree if "/tree/" in path else about).encode()
            self.send_response(200)
            for header in {"Content-Length": len(body), "ETag": tags.get(name, ""), "X-Repo-Commit": commit}.items():
                self.send_header(*header)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(
                    body if name != state.cut else b"" if "Range" in self.headers else body[: len(body) // 2]
                )

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(state.cache))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr("time.sleep", lambda seconds: None)
        monkeypatch.setenv("PF_CACHE_DIR", str(tmp_path / "cache"))
        yield state
        server.shutdown()


def names(model):
    return Embedder(SiglipEncoder(str(model), precision="fp32")).embed_names(FOODS)


def test_a_download_works_under_the_endless_timeout_that_mirrors_ask_for(hub, models, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    torch.testing.assert_close(names(NAME), names(models[FIRST]), atol=1e-6, rtol=0)


@pytest.mark.parametrize("file", FILES)
def test_a_cut_download_is_an_error_and_a_retry_gives_the_right_answers(hub, models, file):
    hub.cut = file
    with pytest.raises(InputError, match=NAME):
        names(NAME)
    hub.cut = None
    torch.testing.assert_close(names(NAME), expected := names(models[FIRST]), atol=1e-6, rtol=0)
    assert len(expected.unique(dim=0)) == len(FOODS)


@pytest.mark.parametrize("file", FILES)
def test_a_lost_file_is_fetched_again_or_named(hub, models, file, tmp_path, monkeypatch):
    expected, requests = names(NAME), hub.requests
    assert torch.equal(names(NAME), expected) and hub.requests == requests
    shutil.rmtree(tmp_path / "cache")
    lost = next(hub.cache.glob(f"*/snapshots/*/{file}"))
    lost.resolve().unlink()
    lost.unlink()
    with monkeypatch.context() as patch, pytest.raises(InputError, match=NAME):
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        names(NAME)
    assert torch.equal(names(NAME), expected)


@pytest.mark.parametrize("file", FILES)
def test_a_folder_with_a_missing_or_cut_file_is_refused(models, file, tmp_path):
    folder = shutil.copytree(models[FIRST], tmp_path / "model")
    (folder / file).write_bytes((folder / file).read_bytes()[:50])
    with pytest.raises(InputError, match="may be damaged"):
        names(folder)
    (folder / file).unlink()
    with pytest.raises(InputError, match=f"has no {file}"):
        names(folder)


def test_name_vectors_follow_the_tokenizer_and_the_text_tower(models, tmp_path):
    folder = shutil.copytree(models[FIRST], tmp_path / "model")
    before = names(folder)
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokenizer["model"]["vocab"] |= {"rice": 3, "dal": 2}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    torch.testing.assert_close(swapped := names(folder), before[[1, 0, 2]])
    weights = load_file(folder / "model.safetensors")
    weights["text_model.head.bias"] += 1
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    assert not torch.allclose(names(folder), swapped)


def test_a_state_and_a_run_outlive_a_change_on_the_hub(hub, plates, tmp_path):
    config = {"model.encoder": {"class_path": "SiglipEncoder", "init_args": {"name": NAME}}}
    photo, me = next(plates.parent.glob("plates/*")), Personalizer(["nearest", config])
    me.learn(photo, "dal")
    options = [f"--data.path={plates}", "--data.max_records=2", f"--out={tmp_path / 'run'}"]
    assert main(["fit", "--model.encoder=SiglipEncoder", f"--model.encoder.name={NAME}", *options]) == 0
    hub.main = SECOND
    shutil.rmtree(hub.cache)
    assert SiglipEncoder(NAME).commit == SECOND
    again = Personalizer.load(me.to_bytes())
    assert again.embedder is not me.embedder and again.predict(photo) == me.predict(photo)
    assert main(["fit", f"--config={tmp_path / 'run/config.yaml'}", "--resume", *options]) == 0
    assert (
        main(["fit", f"--config={tmp_path / 'run/config.yaml'}", f"--model.encoder.name={NAME}", "--resume", *options])
        == 2
    )


def test_shipped_configs_pin_their_models_and_another_name_drops_the_pin():
    encoders = [yaml.safe_load(path.read_text()).get("model", {}).get("encoder") for path in CONFIGS.glob("*.yaml")]
    assert dict(split_revision(spec["init_args"]["name"]) for spec in encoders if spec) == PINS
    other = parse_fit(["--config=personal", "--model.encoder.name=google/siglip-other"]).model.encoder
    assert "75de2d" not in str(other)


@pytest.mark.parametrize("wrapper", ["", "vision_model."])
def test_a_saved_image_tower_opens_under_either_naming(models, tmp_path, wrapper):
    theirs = SiglipEncoder(str(models[SECOND]))
    write_weights(tmp_path / "saved.safetensors", theirs, {})
    weights = load_file(tmp_path / "saved.safetensors")
    save_file({k.replace("network.", f"network.{wrapper}"): v for k, v in weights.items()}, tmp_path / "w.safetensors")
    mine = SiglipEncoder(str(models[FIRST]), str(tmp_path / "w.safetensors"))
    torch.testing.assert_close(mine.state_dict(), theirs.state_dict())


def test_published_weights_that_are_changed_are_another_feature_space(hub):
    same, changed = SiglipEncoder(NAME), SiglipEncoder(NAME)
    assert Embedder(same).space.model == f"{NAME}@{FIRST}" and Embedder(same).space.weights is None
    changed.network.head.mlp.fc1.weight.data[:, 1::2] = 0
    assert not Embedder(changed).space.matches(Embedder(same).space)


def test_the_host_application_keeps_its_settings(models, plates, tiny_weights):
    script = """
import sys, warnings, transformers
from huggingface_hub.utils import are_progress_bars_disabled
from PIL import Image
Image.init()
log = transformers.logging
def settings():
    ours = [rule for rule in warnings.filters if "PIL" in str(rule)]
    bars = log.is_progress_bar_enabled(), are_progress_bars_disabled()
    return log.get_verbosity(), bars, Image.MAX_IMAGE_PIXELS, set(Image.OPEN), ours
before = settings()
from pf_lightning import Personalizer
me = Personalizer(["personal_open", {"model.encoder.name": sys.argv[1]}])
me.predict(sys.argv[2])
assert settings() == before
Personalizer("nearest", weights=sys.argv[3])
assert not {"wandb", "pytorch_lightning", "lightly"} & set(sys.modules)
import timm.utils.summary
assert timm.utils.summary.wandb.log is sys.modules["wandb"].log
"""
    subprocess.run(
        [sys.executable, "-c", script, models[FIRST], next(plates.parent.glob("plates/*")), tiny_weights], check=True
    )


@pytest.mark.pretrained
def test_the_shipped_name_vectors_are_whole_and_current():
    vectors, texts = (
        Embedder(SiglipEncoder(precision="fp32")).embed_names,
        list(map(food_key, shipped_food_list().main_names)),
    )
    assert list(vectors._shipped) == texts, "run `make names`"
    sample = texts[:: len(texts) // 7]
    torch.testing.assert_close(vectors(sample), vectors.compute(sample), atol=3e-4, rtol=0)
