"""Fit the personal classifier's weights on your diaries, under the encoder of a config."""

from dataclasses import replace
from pathlib import Path

from pf_lightning.classifiers import Context
from pf_lightning.core.errors import InputError
from pf_lightning.data.description import describe_reading
from pf_lightning.data.diary import read_diary
from pf_lightning.data.options import DataOptions
from pf_lightning.data.sources import Prior
from pf_lightning.data.vocabulary import ListAndAliases
from pf_lightning.encoders import Embedder
from pf_lightning.files.folders import require_free
from pf_lightning.files.terminal import say
from pf_lightning.learning.calibration import calibrate, choose_patterns
from pf_lightning.learning.parser import FIT_ONLY, Parser
from pf_lightning.learning.streams import Stream

# In a `fit` config these describe the people to be scored, who must not be calibrated on.
_SCORED = ("data.path", "data.people", "data.max_records")


def main(arguments: list[str]) -> int:
    parser = Parser.of("calibrate", __doc__, (*FIT_ONLY, *_SCORED))
    add = parser.add_argument
    add("diaries", nargs="*", help="One or more diaries. Leave out the people whom you will score.")
    add("--out", type=str, required=True, help="The weights file to write, for the classifier's `weights` option.")
    add("--overwrite", action="store_true", help="Replace --out if it exists.")
    add("--only_community", action="store_true", help="Fit only how far to trust other people's records.")
    add("--device", type=str | None, help="Where the encoder runs; by default a GPU if there is one.")
    parser.add_data()
    parser.add_method(training=False)
    options = parser.parse(arguments)
    if not any(word.startswith(("--config", "--model.encoder")) for word in arguments):
        raise InputError("weights belong to an encoder: give its `config`, such as personal")
    require_free(out := Path(options.out).expanduser(), options.overwrite)

    data = DataOptions(**options.data.as_dict() | {"base": None})
    lists, paths = ListAndAliases.read(data), options.diaries or [data.path]
    diaries = [read_diary(replace(data, path=path, people=None), lists=lists) for path in paths]
    say("\n".join(map(describe_reading, diaries)))
    patterns = choose_patterns(diaries, data.people)
    embedder = Embedder(parser.build(options, "model.encoder"), options.device)
    streams = [Stream.of(pattern, embedder) for pattern in patterns]
    calibrate(streams, Context.build(embedder, Prior.read(data, lists)), options.only_community).save(out)
    say(f"Fitted on {len(streams)} people and {sum(len(stream.records) for stream in streams)} records.")
    say(f"Use it with: fit --model.classifiers.NAME.weights {options.out}")
    return 0
