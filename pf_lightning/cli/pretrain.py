"""Train an encoder on a generic food collection, for `fit --model.encoder.weights OUT/last.ckpt`."""

from pathlib import Path

from pf_lightning.learning.parser import Parser
from pf_lightning.pretraining.datamodule import DataSettings
from pf_lightning.pretraining.job import TrainerSettings, pretrain
from pf_lightning.pretraining.module import ModelSettings


def main(arguments: list[str]) -> int:
    parser = Parser.of("pretrain", __doc__)
    parser.add_argument("--out", type=str, required=True, help="A new folder for the checkpoint and the metrics.")
    parser.add_argument("--resume", action="store_true", help="Continue the run in --out from its last epoch.")
    parser.add_argument("--seed_everything", type=int, default=0, help="Of the weights, the split and the crops.")
    parser.add_class_arguments(ModelSettings, "model")
    parser.add_class_arguments(DataSettings, "data")
    parser.add_class_arguments(TrainerSettings, "trainer")
    options = parser.parse(arguments)
    pretrain(
        Path(options.out),
        ModelSettings(**options.model.as_dict()),
        DataSettings(**options.data.as_dict()),
        TrainerSettings(**options.trainer.as_dict()),
        options.seed_everything,
        options.resume,
    )
    return 0
