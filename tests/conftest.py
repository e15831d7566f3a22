import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from study_parts import write_materials

from pf_lightning.encoders import TimmEncoder
from pf_lightning.encoders.timm_encoder import build_network
from pf_lightning.encoders.weights import write_weights
from pf_lightning.simulation.plates import write_plates_collection, write_plates_diary
from pf_lightning.study import Study

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")

# Tests contact nothing outside the machine; child processes inherit these too.
os.environ.update(
    WANDB_MODE="offline",
    WANDB_ERROR_REPORTING="false",
    WANDB_X_DISABLE_STATS="true",
    WANDB_X_DISABLE_META="true",
    WANDB_X_DISABLE_MACHINE_INFO="true",
    WANDB_DOCKER="",  # Left unset in a Kubernetes pod, wandb asks the cluster for the image's name.
)

TINY = {"name": "test_resnet", "norm": "original", "image_size": 32}


def pytest_runtest_setup(item):
    if item.get_closest_marker("pretrained") and os.environ.get("PF_PRETRAINED") != "1":
        pytest.skip("needs pretrained weights: set PF_PRETRAINED=1 to download them")


@pytest.fixture(scope="session", autouse=True)
def feature_cache(tmp_path_factory):
    """One cache for all tests, and never the user's."""
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("cache")
        patch.setenv("PF_CACHE_DIR", str(folder))
        yield folder


@pytest.fixture(scope="session")
def food_photos():
    if not os.environ.get("PF_FOOD_PHOTOS"):
        pytest.skip("needs real photos: set PF_FOOD_PHOTOS to their folder")
    return Path(os.environ["PF_FOOD_PHOTOS"]).resolve()


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    """A very small ResNet with seeded random weights, for `--model.encoder.weights`."""
    path = tmp_path_factory.mktemp("weights") / "tiny.safetensors"
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = build_network(TINY["name"], TINY["image_size"], TINY["norm"], pretrained=False)[0]
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.weight.data.uniform_(0.5, 1.5)
                layer.bias.data.normal_(0, 0.1)
                layer.running_mean.normal_(0, 0.1)
                layer.running_var.uniform_(0.5, 1.5)
    write_weights(path, network, TINY)
    return path


@pytest.fixture
def tiny_encoder(tiny_weights):
    return TimmEncoder(weights=str(tiny_weights))


@pytest.fixture(scope="session")
def plates(tmp_path_factory):
    """A synthetic diary of three people with 20 records each. Read it; do not change it."""
    return write_plates_diary(tmp_path_factory.mktemp("plates"), people=3, records=20)


@pytest.fixture(scope="session")
def plates_base(tmp_path_factory):
    return write_plates_collection(tmp_path_factory.mktemp("base"))


@pytest.fixture
def study(tmp_path):
    """Two people with six photos each and no labels. Its photos, food list and method lie beside it."""
    write_materials(tmp_path)
    with Study(tmp_path / "study.db", tmp_path / "method.yaml", vocabulary=tmp_path / "foods.csv") as study:
        study.add(tmp_path / "photos")
        yield study
