"""`python -m pf_lightning.encoders.rebuild_probe FOLDER ...` fits the probe that finds food among SigLIP 2's tokens.

It needs no labels: the model says of each token whether it reads more like a food than like its surroundings, and a
linear fit to those answers, smoothed, is both cleaner and far cheaper than asking.
"""

import json
import sys

import torch
import torch.nn.functional as F
from scipy.ndimage import median_filter

from pf_lightning.core.labels import food_key
from pf_lightning.data.collections import list_photos
from pf_lightning.data.photos import load_photo
from pf_lightning.data.vocabulary import common_names
from pf_lightning.encoders import Embedder, SiglipEncoder
from pf_lightning.encoders.regions import PROBE
from pf_lightning.files.atomic import write_file

_SURROUNDINGS = (
    *("a table", "an empty plate", "a tray", "a hand", "a person", "the floor", "a wall", "a dark background"),
    *("cutlery", "a napkin", "a styrofoam box", "text", "a tablecloth", "clothes", "a kitchen counter"),
)
_PHOTOS_A_FOLDER, _LOG_ODDS_OF_FOOD, _RIDGE, _FOOD_ABOVE, _ROUNDS = 90, 3, 100, 0.4, 2


@torch.no_grad()
def rebuild(encoder: SiglipEncoder, folders: list[str]) -> None:
    paths = [path for own in map(list_photos, folders) for path in own[:: max(1, len(own) // _PHOTOS_A_FOLDER)]]
    steps, read = encoder.preprocessing, Embedder(encoder, "cpu").embed_names
    images = (steps.normalise(steps.pixels(load_photo(path, steps.short_side))[None]) for path in paths)
    tokens = torch.cat([encoder.network.tokens(image) for image in images])
    each = torch.eye(tokens.shape[1])[None]
    alone = F.normalize(torch.cat([encoder.network.head(own[None], each) for own in tokens]), dim=2)
    food, other = (
        (100 * alone @ read(list(map(food_key, names))).T).logsumexp(2) for names in (common_names(), _SURROUNDINGS)
    )
    is_food, side = food - other > _LOG_ODDS_OF_FOOD, round(tokens.shape[1] ** 0.5)
    rows = F.pad(tokens.flatten(0, 1), (0, 1), value=1).double()
    for _ in range(_ROUNDS):
        smoothed = torch.from_numpy(median_filter(is_food.view(-1, side, side).double(), (1, 3, 3), mode="nearest"))
        weights = torch.linalg.solve(rows.T @ rows + _RIDGE * torch.eye(rows.shape[1]), rows.T @ smoothed.flatten())
        is_food = rows @ weights > _FOOD_ABOVE
    write_file(PROBE, json.dumps({"model": encoder.text_model, "weights": weights.round(decimals=6).tolist()}) + "\n")


if __name__ == "__main__":
    rebuild(SiglipEncoder(), sys.argv[1:])
