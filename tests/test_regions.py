"""Looking at the food, and not at the table."""

import pandas as pd
import pytest
import torch
from personalizer_parts import Patches
from PIL import Image, ImageDraw

from pf_lightning.data.inspection import inspect_photos
from pf_lightning.data.photos import load_photo
from pf_lightning.encoders import Embedder, SiglipEncoder
from pf_lightning.encoders.regions import food_boxes


def table_with(*boxes):
    photo = Image.new("RGB", (320, 320), "grey")
    for box, colour in zip(boxes, ("red", "green"), strict=False):
        ImageDraw.Draw(photo).rectangle(box, colour)
    return photo


def test_the_box_keeps_a_side_dish_at_the_edge_and_drops_a_stray_token():
    food = torch.zeros(2, 10, 10)
    food[0, 4:7, 3:6] = food[0, 5:7, 8:] = food[0, 0, 0] = 1
    torch.testing.assert_close(food_boxes(food), torch.tensor([[0.25, 0.35, 1, 0.75], [0, 0, 1, 1]]))


@pytest.mark.parametrize(("box", "passes"), [((20, 20, 300, 300), 1), ((100, 100, 200, 200), 2)])
def test_only_small_food_gets_a_second_pass(box, passes, monkeypatch):
    embedder, calls, look = Embedder(Patches()), [], Patches.look
    monkeypatch.setattr(Patches, "look", lambda self, images: calls.append(1) or look(self, images))
    features = embedder.look(table_with(box))
    assert len(calls) == passes
    assert torch.equal(features[0], embedder.embed(table_with(box)))


def test_small_food_looks_the_same_wherever_it_is_and_through_the_cache(tmp_path):
    embedder, paths = Embedder(Patches()), [tmp_path / "left.png", tmp_path / "right.png"]
    for path, left in zip(paths, (40, 180), strict=True):
        table_with((left, 100, left + 49, 199), (left + 50, 100, left + 99, 199)).save(path)
    left, right = embedder.look_at(list(inspect_photos(paths).values()))
    assert (left[1:] * right[1:]).sum(1).min() > 0.9
    assert left[2] @ left[4] < 0.5  # The two halves of the dish fall in different windows.
    torch.testing.assert_close(right, embedder.look(paths[1]), atol=1e-3, rtol=0)


@pytest.mark.pretrained
def test_siglip_finds_a_real_dish_on_a_table(food_photos):
    encoder = SiglipEncoder(precision="fp32")
    dish = load_photo(food_photos / pd.read_csv(food_photos / "patterns.csv").image[0], 224)
    table = Image.new("RGB", (672, 672), (150, 120, 90))
    table.paste(dish.resize((224, 224)), (400, 60))
    embedder = Embedder(encoder)
    near, far = embedder.look(dish), embedder.look(table)
    assert near[1] @ far[1] > near[0] @ far[0] + 0.03
