"""CLIP and other image-text models, against transformers' own pipeline on small random ones."""

import json
import shutil

import pytest
import torch
import torch.nn.functional as F
from fitting import read
from PIL import Image
from test_hub import FIRST, FOODS, hub, write_model  # noqa: F401

from pf_lightning import InputError, Personalizer
from pf_lightning.classifiers.personal.background import Background
from pf_lightning.cli import main
from pf_lightning.conformance import check_encoder
from pf_lightning.core.seeding import seeded
from pf_lightning.encoders import Embedder, ImageTextEncoder, SiglipEncoder

SIZE = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import CLIPConfig, CLIPImageProcessor, CLIPModel, PreTrainedTokenizerFast

    folder = tmp_path_factory.mktemp("clip")
    text = SIZE | {"vocab_size": 6, "bos_token_id": 0, "eos_token_id": 5, "pad_token_id": 5}
    vision = SIZE | {"image_size": 24, "patch_size": 8}
    with seeded("clip"):
        config = CLIPConfig(text_config=text, vision_config=vision, projection_dim=12, logit_scale_init_value=3.0)
        CLIPModel(config).save_pretrained(folder)
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(["<", "?", *FOODS, ">"])}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing("< $A >", special_tokens=[("<", 0), (">", 5)])
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token=">").save_pretrained(folder)
    colours = {"image_mean": [0.2, 0.4, 0.6], "image_std": [0.3, 0.2, 0.1]}
    CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=24, **colours).save_pretrained(folder)
    return folder


@torch.no_grad()
def test_clip_gives_the_scores_of_transformers(clip, plates):
    from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

    photo, texts = Image.open(next(plates.parent.glob("plates/*"))).resize((96, 64)), [*FOODS, "dal rice"]
    tokens = AutoTokenizer.from_pretrained(clip)(texts, padding=True, return_tensors="pt")
    pixels = AutoImageProcessor.from_pretrained(clip)(images=photo, return_tensors="pt")
    theirs = AutoModel.from_pretrained(clip)(tokens.input_ids, pixels.pixel_values, tokens.attention_mask)
    embedder = Embedder(encoder := ImageTextEncoder(str(clip), precision="fp32"))
    feature, names = embedder.embed(photo), embedder.embed_names(texts)
    torch.testing.assert_close(names, F.normalize(theirs.text_embeds))
    torch.testing.assert_close(names @ feature / encoder.temperature, theirs.logits_per_image[0], atol=0.05, rtol=0)
    assert encoder.preprocessing.crop == 0.75 and not any("text" in name for name in encoder.state_dict())
    check_encoder(encoder)


def test_clip_is_named_under_a_shipped_config_trains_and_is_loaded_again(clip, plates, tmp_path):
    (tmp_path / "foods.txt").write_text("\n".join(FOODS))
    options = ["--config=personal_open", f"--model.encoder.name={clip}", f"--data.vocabulary={tmp_path / 'foods.txt'}"]
    options += ["--model.ssl=SupCon", "--model.ssl.width=32", "--model.train_from=last", "--save_encoders=true"]
    data = [f"--data.path={plates}", "--data.people=synthetic1", "--data.max_records=4"]
    assert main(["fit", *options, *data, f"--out={tmp_path / 'run'}"]) == 0
    assert read(tmp_path / "run/predictions.csv").prediction[0] in FOODS
    before = SiglipEncoder(str(clip)).state_dict()
    after = SiglipEncoder(str(clip), str(tmp_path / "run/people/0001.encoder.safetensors")).state_dict()
    moved = {name.split(".")[4] for name in before if ".layers." in name and not before[name].equal(after[name])}
    assert moved == {"1"}
    config = ["nearest", {"model.encoder": {"class_path": "ImageTextEncoder", "init_args": {"name": str(clip)}}}]
    (me := Personalizer(config)).learn(photo := next(plates.parent.glob("plates/*")), "dal")
    assert Personalizer.load(me.to_bytes(), config).predict(photo) == me.predict(photo)


@pytest.fixture
def models(clip, tmp_path, monkeypatch):
    """For the stand-in hub: a model with pickled weights, and its preprocessing in the oldest form."""
    from safetensors.torch import load_file

    folder = shutil.copytree(clip, tmp_path / "model")
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    steps = {"feature_extractor_type": "CLIPFeatureExtractor", "size": 24, "crop_size": 24, "resample": 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(steps))
    monkeypatch.setattr("test_hub.FILES", [path.name for path in folder.iterdir()])
    return {FIRST: folder}


def test_a_model_without_safetensors_is_fetched_once(clip, hub):  # noqa: F811
    fetched, requests = ImageTextEncoder("openai/clip-tiny"), hub.requests
    assert (fetched.published, fetched.preprocessing.crop) == (f"openai/clip-tiny@{FIRST}", 1)
    assert fetched.preprocessing.mean[0] == pytest.approx(0.4815, abs=1e-4)
    assert torch.equal(*(Embedder(one).embed_names(FOODS) for one in (fetched, ImageTextEncoder(str(clip)))))
    assert ImageTextEncoder(f"openai/clip-tiny@{FIRST}").commit == FIRST and hub.requests == requests


def test_a_model_that_cannot_be_run_as_published_is_refused(clip, tmp_path):
    from transformers import CLIPImageProcessor, CLIPTextConfig, CLIPTextModel

    folder = shutil.copytree(clip, tmp_path / "model")
    CLIPImageProcessor(size={"shortest_edge": 24}, crop_size=24, rescale_factor=1 / 127).save_pretrained(folder)
    with pytest.raises(InputError, match="does more to a photo"):
        ImageTextEncoder(str(folder))
    CLIPTextModel(CLIPTextConfig(**SIZE, vocab_size=6)).save_pretrained(folder)
    with pytest.raises(InputError, match="image-text model"):
        ImageTextEncoder(str(folder))


def test_personal_reads_names_at_the_models_own_temperature(tmp_path):
    from safetensors.torch import load_file, save_file

    file = write_model(tmp_path, 0) / "model.safetensors"
    save_file(load_file(file) | {"logit_scale": torch.tensor([50.0]).log()}, file, {"format": "pt"})
    embedder = Embedder(SiglipEncoder(str(tmp_path)))
    assert embedder.encoder.temperature == pytest.approx(1 / 50)
    assert Background(embedder, FOODS).scale == pytest.approx(100 * 50 / 112.67, abs=0.01)


@pytest.mark.pretrained
def test_the_default_model_is_read_at_the_scale_of_the_shipped_weights():
    assert Background(Embedder(SiglipEncoder()), ["rice"]).scale == 100
