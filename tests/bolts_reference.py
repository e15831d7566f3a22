"""Run by test_bolts.py under Lightning 1.9: records what the real lightning-bolts does, in the folder given."""

import sys
from pathlib import Path

import pl_bolts
import pytorch_lightning
import torch
from pl_bolts.models.self_supervised import SimSiam
from pl_bolts.optimizers import LARS
from torch.utils.data import DataLoader


def lars_steps(cases):
    """The weight and bias after each gradient, in the two groups that Barlow Twins trains with."""
    results = []
    for case in cases:
        weight, bias = (torch.nn.Parameter(start.clone()) for start in case["start"])
        settings = case["settings"]
        groups = [
            {"params": [weight], "weight_decay": settings["weight_decay"]},
            {"params": [bias], "weight_decay": 0, "lr": settings["bias_lr"]},
        ]
        optimizer = LARS(groups, settings["lr"], settings["momentum"], trust_coefficient=settings["trust"])
        steps = []
        for weight.grad, bias.grad in case["gradients"]:
            optimizer.step()
            steps.append([weight.detach().clone(), bias.detach().clone()])
        results.append(steps)
    return results


def train_simsiam(checkpoint, images):
    """The online and target networks' features after a few steps, which leave the two different."""
    model = SimSiam(base_encoder="resnet18", encoder_out_dim=512, projector_hidden_dim=32, projector_out_dim=32)
    pairs = [((image, image.flip(-1)), 0) for image in images]
    trainer = pytorch_lightning.Trainer(
        max_epochs=2, accelerator="cpu", logger=False, enable_checkpointing=False, enable_progress_bar=False
    )
    trainer.fit(model, DataLoader(pairs, batch_size=len(pairs)))
    trainer.save_checkpoint(checkpoint)
    with torch.no_grad():
        return model.eval()(images), model.target_network.encode(images)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    torch.manual_seed(0)
    given = torch.load(folder / "given.pt")
    online, target = train_simsiam(folder / "simsiam.ckpt", given["images"])
    versions = [pl_bolts.__version__, pytorch_lightning.__version__]
    recorded = {"versions": versions, "lars": lars_steps(given["lars"]), "online": online, "target": target}
    torch.save(recorded, folder / "recorded.pt")
