"""What the Personalizer's tests share."""

import hashlib
import itertools

import numpy as np
import torch
import torch.nn.functional as F
import yaml

from pf_lightning.encoders import Encoder
from pf_lightning.encoders.base import Preprocessing
from pf_lightning.encoders.regions import REGIONS, close_ups, region_weights
from pf_lightning.personalizer import Embedding

_numbers = itertools.count()


class Colours(Encoder):
    """Mean colours of a 16 × 16 grid, as long as SigLIP's features, and an arbitrary vector for each name."""

    reads_names = True

    def __init__(self):
        super().__init__("colours", 768, Preprocessing(32), precision="fp32")

    def forward(self, images):
        return F.adaptive_avg_pool2d(images, 16).flatten(1)

    def embed_names(self, texts, device, dtype):
        seeds = (int.from_bytes(hashlib.sha256(text.encode()).digest()[:4]) for text in texts)
        return torch.tensor(np.array([np.random.default_rng(seed).normal(size=self.dim) for seed in seeds]))


class Patches(Encoder):
    """Each token is a histogram of its patch's colours, and food is whatever is not grey."""

    def __init__(self):
        super().__init__("patches", 768, Preprocessing(64, None, (0, 0, 0), (1, 1, 1)), precision="fp32")
        self.regions = REGIONS

    def forward(self, images):
        return self._tokens(images).mean(1)

    def look(self, images):
        food = (F.avg_pool2d(images.amax(1) - images.amin(1), 4) > 0.15).float()
        regions = region_weights(food) @ (tokens := self._tokens(images))
        return torch.cat([tokens.mean(1, keepdim=True), regions], 1), close_ups(food)

    def _tokens(self, images):
        red, green, blue = (images * 5.99).long().unbind(1)
        patches = (36 * red + 6 * green + blue).unfold(1, 4, 4).unfold(2, 4, 4).flatten(3).flatten(1, 2)
        return torch.zeros(*patches.shape[:2], self.dim).scatter_add_(2, patches, torch.ones(patches.shape))


def own(name, **arguments):
    return {"class_path": f"pf_lightning.classifiers.{name}", "init_args": arguments}


def write_config(folder, classifiers, weights=None, data=None, **model):
    arguments = {"weights": weights and str(weights), "precision": "fp32"}
    encoder = {"class_path": "pf_lightning.encoders.TimmEncoder", "init_args": arguments}
    path = folder / f"config{next(_numbers)}.yaml"
    tree = {"model": {"encoder": encoder, "classifiers": classifiers, **model}, "data": data or {}}
    path.write_text(yaml.safe_dump(tree, sort_keys=False))
    return path


def made_up(me, seed):
    """An embedding of no photo."""
    feature = torch.randn(me.embedder.encoder.dim, generator=torch.Generator().manual_seed(seed))
    return Embedding.of(me.embedder, F.normalize(feature[None]))
