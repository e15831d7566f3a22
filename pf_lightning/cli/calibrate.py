"""Fit the personal classifier's weights on your diaries, under the encoder of a config."""

import json
from argparse import ArgumentParser
from pathlib import Path

from pf_lightning.classifiers import Context, Stream
from pf_lightning.data.diary import read_diary
from pf_lightning.data.vocabulary import read_aliases, read_vocabulary
from pf_lightning.encoders import Embedder, Encoder
from pf_lightning.errors import InputError
from pf_lightning.experiments.calibration import calibrate, choose_patterns
from pf_lightning.experiments.config import instantiate
from pf_lightning.parsing import Parser
from pf_lightning.personalizer.config import DEFAULT_ENCODER, read_settings, resolve
from pf_lightning.terminal import progress_bar, say


def main(arguments: list[str]) -> int:
    parser = Parser(prog="python -m pf_lightning calibrate", description=__doc__)
    add = parser.add_argument
    add("--config", action="append", help="A `fit` config, of which the encoder, vocabulary and aliases apply.")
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
    options = parser.parse_args([*_configured(arguments), *arguments])
    out = Path(options.out).expanduser()
    if out.is_dir():
        raise InputError(f"--out {options.out} is a folder: name a file, such as weights.json")
    if out.exists() and not options.overwrite:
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
    weights.save(out)
    say(f"Fitted on {len(streams)} people and {sum(len(stream.labels) for stream in streams)} records.")
    say(f"Use it with: fit --model.classifiers.NAME.weights {options.out}")
    return 0


def _configured(arguments: list[str]) -> list[str]:
    """What the configs give, as options. The people of a `fit` config are those to be scored, so they do not apply."""
    finder = ArgumentParser(add_help=False, allow_abbrev=False)
    finder.add_argument("--config", action="append", nargs="?", default=[])
    if not (configs := [config for config in finder.parse_known_args(arguments)[0].config if config]):
        return []
    settings = [("model.encoder", DEFAULT_ENCODER), *read_settings(configs)]
    files = [f"--{key}={value}" for key, value in settings if key in ("data.vocabulary", "data.aliases") and value]
    return [f"--model.encoder={json.dumps(resolve('encoder', settings))}", *files]
