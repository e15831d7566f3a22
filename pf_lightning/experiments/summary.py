"""Working out a run's summary, and its form on a terminal."""

import platform
from dataclasses import replace
from importlib.metadata import version

import pandas as pd

from pf_lightning import __version__
from pf_lightning.classifiers.base import reads_community
from pf_lightning.core.labels import food_key
from pf_lightning.data.community import CommunityDiaries
from pf_lightning.data.records import pattern_digest
from pf_lightning.encoders.hardware import precision_name
from pf_lightning.experiments.person import PersonRunner
from pf_lightning.experiments.results import CommunityFacts, DiaryFacts, Run, Summary
from pf_lightning.experiments.scores import (
    FURTHER_FIGURES,
    MEAL_FIGURES,
    AtStep,
    has_several_foods,
    headline,
    method_figures,
    percent,
)
from pf_lightning.files.digests import Recipe
from pf_lightning.files.terminal import print_table, say

_LIBRARIES = ("torch", "torchvision", "pytorch-lightning", "timm", "transformers", "lightly", "pillow")


def summarise(
    runner: PersonRunner,
    recipe: Recipe,
    predictions: pd.DataFrame,
    seconds: dict[str, float],
    failed: dict[str, str],
    threads: int,
) -> Summary:
    diary, prepared = runner.data.diary, runner.prepared
    embedder, encoder = prepared.embedder, prepared.embedder.encoder
    foods = {food_key(food) for record in diary.records() for food in record.foods}
    methods = {}
    for name, rows in predictions.groupby("method", sort=False):
        classifier = prepared.classifiers[str(name)]
        known = set(map(food_key, classifier.foods_known_beforehand()))
        candidates = "known" if prepared.community and reads_community(classifier) else classifier.candidates
        methods[str(name)] = replace(
            method_figures(rows, candidates, len(diary.patterns)),
            labels_matched=len(foods & known) if known else None,
            tuned=dict(prepared.tuned.get(str(name), {})),
        )
    facts = DiaryFacts(
        path=str(diary.path.resolve()),
        patterns={person: pattern_digest(records) for person, records in diary.patterns.items()},
        synthetic=runner.data.sources.options.demo,
        records=sum(map(len, diary.patterns.values())),
        repeated_photos=sum(record.repeated_photo for record in diary.records()),
        skipped_records=len(diary.skipped),
        skipped=list(diary.skipped),
        foods=len(foods),
        unlabelled_records=sum(not record.foods for record in diary.records()),
    )
    size, power = encoder.preprocessing.size, encoder.power
    return Summary(
        methods,
        failed,
        facts,
        encoder.name + (f" at {size} px" if size != 224 else "") + (f", power {power:g}" if power != 1 else ""),
        prepared.method.describe_update(),
        published_weights=encoder.published,
        feature_space=embedder.space.fingerprint,
        seed=runner.config.seed_everything,
        device=embedder.device.type,
        precision=precision_name(embedder.dtype),
        threads=threads,
        seconds=seconds,
        versions={"pf_lightning": __version__, "python": platform.python_version()}
        | {library: version(library) for library in _LIBRARIES},
        community=_community_facts(prepared.community) if prepared.community else None,
        feedback=runner.data.sources.options.feedback,
        name=runner.config.name,
        settings={name: value for name, value in recipe.items() if not name.startswith("the diary")}
        | {"model.encoder.crop": encoder.preprocessing.crop},
    )


def _community_facts(community: CommunityDiaries) -> CommunityFacts:
    sizes = {person: community.size_for(person) for person in community.hidden}
    return CommunityFacts(*({person: size[part] for person, size in sizes.items()} for part in (0, 1)))


def print_summary(run: Run) -> None:
    summary, diary = run.summary, run.summary.diary
    if diary.synthetic:
        say("The diary is synthetic: drawn plates, not photos of food.")
    if any(method.accuracy for method in summary.methods.values()):
        _print_figures(summary, has_several_foods(run.predictions))
    elif summary.methods:
        say("No record was scored. predictions.csv has the predictions.")
    for name, method in summary.methods.items():
        if method.labels_matched is not None:
            say(f"{name}: {method.labels_matched} of the diary's {diary.foods} labels match a name that it knows.")
    for note in (*summary.conditions(), *diary.unscored()):
        say(note)
    if diary.skipped:
        say(f"{len(diary.skipped)} records were skipped for their photos; summary.json lists them.")
    if summary.failed:
        say(f"INCOMPLETE: {len(summary.failed)} of {len(diary.patterns)} people failed, and the table leaves them out.")
    say(f"Results: {run.folder}")


def _print_figures(summary: Summary, several_foods: bool) -> None:
    methods = summary.methods
    say(f"Cumulative {headline(several_foods)} in %, mean ± std over people. {summary.encoder}, {summary.update}.")
    steps = next(iter(methods.values())).accuracy
    rows = [[name, one.candidates, *map(_mean_and_std, one.accuracy.values())] for name, one in methods.items()]
    ceilings: dict[tuple[str, ...], list[str]] = {}
    for name, method in methods.items():
        ceiling = (method.candidates, *(f"{100 * at.ceiling:.1f}" for at in method.accuracy.values()))
        ceilings.setdefault(ceiling, []).append(name)
    for ceiling, names in ceilings.items():
        shared = [other[0] for other in ceilings].count(ceiling[0]) == 1
        rows.append(["ceiling" if shared else f"ceiling ({', '.join(names)})", *ceiling])
    rows.append(["people", "", *(str(at.people) for at in steps.values())])
    print_table(["method", "candidates", *(f"t={step}" for step in steps)], rows)
    say("Over each person's records, in %, mean over people.")
    figures = (MEAL_FIGURES if several_foods else {}) | FURTHER_FIGURES
    rows = [[name, *(percent(getattr(one, key)) for key in figures)] for name, one in methods.items()]
    print_table(["method", *figures.values()], rows)
    for name, method in methods.items():
        if shares := [f"{100 * own.share:.1f}% at {precision}%" for precision, own in method.accepted.items()]:
            say(f"{name}: the surest photos could be accepted: {' and '.join(shares)} precision.")


def _mean_and_std(at: AtStep) -> str:
    return percent(at.mean) + ("" if at.std is None else f" ± {percent(at.std)}")
