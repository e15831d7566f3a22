import random

import pandas as pd
import pytest
from PIL import Image, ImageDraw

from pf_lightning.core.errors import InputError
from pf_lightning.data import copies
from pf_lightning.data.copies import repeats
from pf_lightning.data.inspection import inspect_photos
from pf_lightning.data.options import DataOptions
from pf_lightning.data.sources import Sources
from pf_lightning.simulation.plates import FOODS, draw_plate
from pf_lightning.simulation.pools import _Opener


def plate(number, size=384):
    return draw_plate(list(FOODS)[number % len(FOODS)], 1, random.Random(number), size)


def saved(picture, path, scale=1, quality=92):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.resize([round(scale * side) for side in picture.size]).save(path, quality=quality)
    return path


def repeated(paths):
    return repeats(list(inspect_photos(paths).values()))


@pytest.mark.parametrize(("scale", "quality"), [(1, 40), (0.6, 75), (0.25, 40), (0.125, 40), (2, 80)])
def test_a_copy_is_a_repeat_whichever_comes_first(tmp_path, scale, quality):
    originals = [saved(plate(number), tmp_path / f"{number}.png") for number in range(16)]
    sent = [saved(plate(number), tmp_path / f"{number}.jpg", scale, quality) for number in range(16)]
    assert repeated(originals + sent) == repeated(sent + originals) == [False] * 16 + [True] * 16


def test_other_shots_from_one_tripod_are_not_repeats(tmp_path):
    scene = plate(1, 520)
    garnished, dyed = scene.copy(), scene.convert("YCbCr")
    ImageDraw.Draw(garnished).circle((30, 30), 8, "white")
    dyed = Image.merge("YCbCr", [dyed.getchannel(band) for band in ("Y", "Cr", "Cb")]).convert("RGB")
    shots = [shot.crop((0, 0, 512, 512)) for shot in (scene, garnished, dyed)] + [scene.crop((3, 0, 515, 512))]
    paths = [saved(shot, tmp_path / f"{number}.jpg") for number, shot in enumerate(shots)]
    assert repeated([*paths, saved(shots[1], tmp_path / "sent.jpg", 0.5, 60)]) == [False] * 4 + [True]


@pytest.mark.parametrize("side", [4, 64])
def test_flat_pictures_repeat_only_with_the_same_pixels(tmp_path, side):
    flats = [Image.new("RGB", (side, side), (red, 0, 0)) for red in (0, 1, 2, 1)]
    assert repeated(saved(flat, tmp_path / f"{n}.png") for n, flat in enumerate(flats)) == [False, False, False, True]


def test_different_plates_are_told_apart_without_opening_them_again(tmp_path, monkeypatch):
    monkeypatch.delattr(copies, "load_photo")
    assert not any(repeated(saved(plate(number, 48), tmp_path / f"{number}.png") for number in range(200)))


def test_copies_in_a_base_set_or_a_tuning_diary_are_refused(tmp_path):
    for name, suffix, scale in (("diary", "png", 1), ("tuning", "jpg", 0.3)):
        images = [saved(plate(number), tmp_path / f"{number}.{suffix}", scale) for number in range(4)]
        pd.DataFrame({"person": name, "image": images, "label": "soup"}).to_csv(tmp_path / f"{name}.csv", index=False)
    saved(plate(2), tmp_path / "base/soup/sent.jpg", 0.25, 40)
    diary = str(tmp_path / "diary.csv")
    with pytest.raises(InputError, match=r"row 4: the base set has this photo too .*sent\.jpg"):
        _ = Sources(DataOptions(diary, base=str(tmp_path / "base"))).prior
    with pytest.raises(InputError, match="tuning is diary of the diary being scored"):
        _ = Sources(DataOptions(diary, tuning=str(tmp_path / "tuning.csv"))).tuning


def test_a_benchmark_takes_a_picture_once(tmp_path):
    paths = [saved(plate(0), tmp_path / "0.png"), saved(plate(0), tmp_path / "0.jpg", 0.3, 50)]
    paths.append(saved(plate(1), tmp_path / "1.png"))
    assert [photo.path for photo in _Opener().take({"soup": paths}, {"soup": 2})["soup"]] == paths[::2]
