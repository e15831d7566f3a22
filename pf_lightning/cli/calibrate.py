"""Fit the personal classifier's weights on your diaries, under the encoder of a config."""

from argparse import SUPPRESS
from pathlib import Path
from typing import Any

from pf_lightning.classifiers import Context, Stream
from pf_lightning.data.diary import read_diary
from pf_lightning.data.vocabulary import read_aliases, read_vocabulary
from pf_lightning.encoders import Embedder, Encoder
from pf_lightning.errors import InputError
from pf_lightning.experiments.calibration import calibrate, choose_patterns
from pf_lightning.experiments.config import instantiate
from pf_lightning.parsing import command_parser
from pf_lightning.terminal import progress_bar, say


def main(arguments: list[str]) -> int:
    parser = command_parser("calibrate", __doc__)
    add = parser.add_argument
    add("diaries", nargs="+", help="One or more diaries. Leave out the people whom you will score.")
    add("--out", type=str, required=True, help="The weights file to write, for the classifier's `weights` option.")
    add("--overwrite", action="store_true", help="Replace --out if it exists.")
    add("--data.people", type=list[str] | str | None, help="Only these, from any diary, as in '[ana, p0*]'.")
    add("--data.vocabulary", type=str | None, help="Food names, one a line, to practise with beside the shipped ones.")
    add("--data.aliases", type=str | None, help="A CSV of `name,label`: the diaries' label for a vocabulary name.")
    add("--data.root", type=str | None, help="The folder that relative image paths start from, if not the diary's.")
    add("--data.columns", type=dict[str, str] | None, help="The files' column names, as in '{image: file}'.")
    add("--data.day_first", type=bool | None, help="Whether 01/02/2024 is in February.")
    add("--data.skip_bad_photos", type=bool, default=False, help="Leave out records whose photo cannot be read.")
    add("--data.max_records", type=int | None, help="Keep only each person's first records.")
    parser.add_subclass_arguments(Encoder, "model.encoder", required=True)
    add("--model.classifiers", type=dict[str, Any], help=SUPPRESS)  # In every config, and of no use here.
    options = parser.parse(arguments)
    if Path(options.out).is_dir():
        raise InputError(f"--out {options.out} is a folder: name a file, such as weights.json")
    if Path(options.out).exists() and not options.overwrite:
        raise InputError(f"{options.out} exists: choose another --out, or add --overwrite")

    reading = dict(vars(options.data))
    people, vocabulary, aliases = (reading.pop(name) for name in ("people", "vocabulary", "aliases"))
    names, labels = read_vocabulary(vocabulary) if vocabulary else None, read_aliases(aliases) if aliases else {}
    patterns = choose_patterns([read_diary(path, **reading) for path in options.diaries], people)
    embedder = Embedder(instantiate(options, "model.encoder"))
    with progress_bar() as bar:
        streams = [Stream.of(pattern, embedder) for pattern in bar.track(patterns, description="embedding")]
        task = bar.add_task("replaying", total=len(streams))
        weights = calibrate(streams, Context(embedder, None, names, labels), lambda: bar.advance(task))
    weights.save(options.out)
    say(f"Fitted on {len(streams)} people and {sum(len(stream.labels) for stream in streams)} records.")
    say(f"Use it with: fit --model.classifiers.NAME.weights {options.out}")
    return 0
