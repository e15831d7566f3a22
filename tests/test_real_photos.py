"""Against figures from a separate implementation, on the Food-101 subset that PF_FOOD_PHOTOS names."""

import pytest
import torch
from fitting import read, summary
from reading import read_diary
from sklearn.neighbors import KNeighborsClassifier

from pf_lightning.cli import main
from pf_lightning.encoders import Embedder, TimmEncoder
from pf_lightning.encoders.hardware import choose_device, compute_dtype

pytestmark = pytest.mark.pretrained


def accuracies(photos, out, method, *options):
    assert main(["fit", *map(str, options), "--data.path", str(photos / "patterns.csv"), "--out", str(out)]) == 0
    return [100 * at["mean"] for at in summary(out)["methods"][method]["accuracy"].values()]


def test_nearest_matches_the_reference_and_scikit_learn(food_photos, tmp_path):
    assert accuracies(food_photos, tmp_path, "1nn", "--config", "nearest") == pytest.approx(
        [38.3, 43.9, 45.0, 45.4], abs=1.5
    )
    embedder, expected = Embedder(TimmEncoder()), []
    for pattern in read_diary(food_photos / "patterns.csv").patterns.values():
        features = embedder.embed_photos([record.photo for record in pattern])
        labels = [record.label for record in pattern]
        oracle = KNeighborsClassifier(len(pattern), metric="cosine").fit(features, labels)
        ranked = oracle.kneighbors(features, return_distance=False)
        expected += ["", *(labels[row[row < step][0]] for step, row in enumerate(ranked) if step)]
    assert list(read(tmp_path / "predictions.csv").prediction) == expected


def test_spc_matches_the_reference(food_photos, tmp_path):
    options = [
        "--config",
        "frozen_baselines",
        "--data.base",
        food_photos / "base",
        "--model.classifiers.spc.weight",
        0.85,
    ]
    assert accuracies(food_photos, tmp_path, "spc", *options) == pytest.approx([44.3, 47.3, 47.4, 47.3], abs=1.5)


@pytest.mark.slow
@pytest.mark.skipif(compute_dtype("auto", choose_device()) != torch.bfloat16, reason="needs native bf16")
def test_bf16_stays_within_half_a_point_of_fp32(food_photos, tmp_path):
    fast, exact = (
        accuracies(food_photos, tmp_path / precision, "1nn", "--model.encoder.precision", precision)
        for precision in ("bf16", "fp32")
    )
    print(fast, exact)
    assert fast == pytest.approx(exact, abs=0.5)
