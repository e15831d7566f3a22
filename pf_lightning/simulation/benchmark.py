"""From a photo collection to a benchmark."""

from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from pf_lightning import __version__
from pf_lightning.core.labels import food_key
from pf_lightning.data.collections import list_collection
from pf_lightning.data.options import DataOptions
from pf_lightning.encoders import Embedder, TimmEncoder
from pf_lightning.files.atomic import replacing_folder
from pf_lightning.files.digests import digest
from pf_lightning.files.folders import claim, require_outside
from pf_lightning.files.terminal import say
from pf_lightning.simulation import output
from pf_lightning.simulation.fidelity import measure_fidelity
from pf_lightning.simulation.output import RECORD, BenchmarkRecord, DiaryRecord, folder_name
from pf_lightning.simulation.plan import SCORED, Listing, PlannedDiary
from pf_lightning.simulation.pools import Pools, Stock, gather
from pf_lightning.simulation.settings import Settings
from pf_lightning.simulation.styles import measure_likeness, pick_photos
from pf_lightning.simulation.survey import read_survey


def simulate(photos: Path, out: Path, settings: Settings, survey: DataOptions | None = None) -> BenchmarkRecord:
    """Write a benchmark to `out`, unless the same one is there already, and return the record of how it was made."""
    require_outside(out, photos)
    with replacing_folder(out) as scratch, claim(out, "benchmark", RECORD):
        return _simulate(photos, out, scratch, settings, survey)


def _simulate(
    photos: Path, out: Path, scratch: Path, settings: Settings, survey: DataOptions | None
) -> BenchmarkRecord:
    listing = {folder_name(food): paths for food, paths in list_collection(photos).items()}
    classes = {food_key(food): food for food in listing}
    short, too_short = None, list[str]()
    if survey:
        short, too_short = read_survey(survey, lambda label: classes.get(food_key(folder_name(label))), settings)
    recipe = asdict(settings) | {"photos": _describe(listing), "survey": short and digest(short)}
    if record := output.earlier_record(out, recipe):
        say(f"{out} already holds this benchmark.")
        return record

    embedder = Embedder(TimmEncoder(settings.encoder, settings.encoder_weights))
    stock = gather(listing, short, settings)
    diaries = {
        name: _serve(scratch / name, diary, stock.pools[name], embedder, settings, bool(short) and name == SCORED)
        for name, diary in stock.plan.diaries.items()
    }
    for food, pool in stock.base.items():
        for photo in pool:
            output.copy_photo(photo, scratch, f"base/{food}")
    record = BenchmarkRecord(
        version=__version__,
        recipe=recipe,
        style_encoder={"name": embedder.encoder.name, "fingerprint": embedder.space.fingerprint},
        diaries=diaries,
        base={food: len(pool) for food, pool in stock.base.items()},
        notes=_notes(stock, too_short, settings),
        rejected_photos=sorted(stock.rejected.values()),
    )
    output.FORMAT.save(scratch / RECORD, record)
    return record


def _serve(
    path: Path, diary: PlannedDiary, pools: Pools, embedder: Embedder, settings: Settings, surveyed: bool
) -> DiaryRecord:
    """Give each record its photo, write the diary, and measure it."""
    photos = [photo for pool in pools.values() for photo in pool]
    vectors = embedder.embed_photos(photos)
    by_food = vectors.double().split([len(pool) for pool in pools.values()])
    features = {food: part.numpy() for food, part in zip(pools, by_food, strict=True)}
    growth = diary.growth
    picks = pick_photos(growth.patterns, features, settings)
    meals = {}
    for person, pattern in growth.patterns.items():
        rows = {food: iter(picks[food][person]) for food in set(pattern)}
        meals[person] = [(food, pools[food][next(rows[food])]) for food in pattern]
    return DiaryRecord(
        grown_from="survey" if surveyed else "generated",
        people=len(meals),
        records=settings.records,
        mean_foods=round(fmean(len(set(pattern)) for pattern in growth.patterns.values()), 2),
        photos=len({photo for pattern in meals.values() for _, photo in pattern}),
        new_food_rate=round(growth.new_food_rate, 4),
        short_lengths={person: len(start) for person, start in growth.short.items()},
        diverted=dict(growth.diverted.most_common()),
        fidelity=measure_fidelity(growth, settings),
        likeness=measure_likeness(picks, features),
        sha256=output.write_diary(path, meals),
    )


def _notes(stock: Stock, too_short: list[str], settings: Settings) -> list[str]:
    notes = [f"{part} is left out: {cause}" for part, cause in stock.plan.left_out.items()]
    for name, diary in stock.plan.diaries.items():
        if diary.growth.diverted:
            notes.append(f"{name}: {diary.shortage()}")
        if diary.growth.new_food_rate == 0:
            notes.append(f"{name}: the short patterns already average {settings.mean_foods:g} foods or more")
    if too_short:
        notes.append(f"left out of the survey, with under {settings.short_records} records: {', '.join(too_short)}")
    if stock.rejected:
        notes.append(f"{len(stock.rejected)} unreadable or repeated photos were passed over; the record lists them")
    return notes


def _describe(listing: Listing) -> dict[str, Any]:
    """Tells collections apart by their file names, so that none need be opened."""
    names = {food: [path.name for path in paths] for food, paths in listing.items()}
    return {"classes": len(names), "files": sum(map(len, names.values())), "names": digest(names)}
