"""Against the real lightning-bolts, which runs in a process of its own because it needs Lightning 1."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from pf_lightning import InputError
from pf_lightning.encoders import TimmEncoder
from pf_lightning.ssl import BarlowTwins

pytestmark = pytest.mark.bolts

DEFAULTS = {name: getattr(BarlowTwins(), name) for name in ("lr", "bias_lr", "weight_decay", "momentum", "trust")}
SETTINGS = [DEFAULTS, {"lr": 0.3, "bias_lr": 0.01, "weight_decay": 0.1, "momentum": 0.8, "trust": 0.02}]


@pytest.fixture(scope="module")
def bolts(tmp_path_factory):
    overlay = Path(os.environ.get("PF_BOLTS", ".bolts")).resolve()
    assert (overlay / "pl_bolts").is_dir(), f"no lightning-bolts in {overlay}: run `make test-bolts`"
    folder, generator = tmp_path_factory.mktemp("bolts"), torch.Generator().manual_seed(0)

    def weight_and_bias(scale=1.0):
        return [scale * torch.randn(shape, generator=generator) for shape in ((6, 4), (6,))]

    cases = [
        {"settings": settings, "start": weight_and_bias(), "gradients": [weight_and_bias(s) for s in (1, 9, 0, 0.1, 1)]}
        for settings in SETTINGS
    ]
    images = torch.randn(4, 3, 64, 64, generator=generator)
    torch.save({"lars": cases, "images": images}, folder / "given.pt")
    command = [sys.executable, Path(__file__).with_name("bolts_reference.py"), folder]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(overlay)}, cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    recorded = torch.load(folder / "recorded.pt")
    assert recorded["versions"] == ["0.7.0", "1.9.5"]
    return SimpleNamespace(cases=cases, images=images, checkpoint=str(folder / "simsiam.ckpt"), **recorded)


@pytest.mark.parametrize("number", range(len(SETTINGS)))
def test_barlow_twins_takes_the_same_lars_steps(bolts, number):
    case = bolts.cases[number]
    weight, bias = (torch.nn.Parameter(start.clone()) for start in case["start"])
    optimizer = BarlowTwins(**case["settings"]).make_optimizer([weight, bias])
    for (weight.grad, bias.grad), expected in zip(case["gradients"], bolts.lars[number], strict=True):
        optimizer.step()
        assert torch.equal(weight, expected[0]) and torch.equal(bias, expected[1])
    assert not torch.equal(weight, case["start"][0]) and not torch.equal(bias, case["start"][1])


def test_a_simsiam_checkpoint_gives_its_online_networks_features(bolts):
    assert torch.load(bolts.checkpoint, weights_only=True)["hyper_parameters"]["learning_rate"] == 0.05
    encoder = TimmEncoder(name="resnet18", weights=bolts.checkpoint).eval()
    with torch.no_grad():
        features = encoder(bolts.images)
    torch.testing.assert_close(features, bolts.online)
    assert not torch.allclose(features, bolts.target, atol=1e-2)


def test_a_simsiam_checkpoint_of_another_network_is_refused(bolts):
    with pytest.raises(InputError, match="not weights for resnet34"):
        TimmEncoder(name="resnet34", weights=bolts.checkpoint)
