"""Time us beside the stock recipe, River and the fastest runtime, one process at a time, and print the ratios."""

import argparse
import json
import os
import tempfile
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path

import pandas as pd
import torch

from benchmarks.measuring import Measured, measure
from pf_lightning.encoders.hardware import choose_device, compute_dtype, precision_name
from pf_lightning.files.terminal import print_table, say
from pf_lightning.simulation.plates import write_plates_collection, write_plates_diary

Row = tuple[str, str, str, str]
SIZES = {"short": (2, 100, 1), "full": (20, 300, 5)}
"""People, records a person, and timed steps of the paper's method."""
GROUPS = ["frozen", "step", "personal", "small"]
_PHOTOS_SERVED, _PAIRS = 24, 32
_AVX2_ALONE = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}


def row(work: str, seconds: float, process: Measured | None, ratio: str = "") -> Row:
    time = f"{seconds:.2f} s" if seconds >= 0.2 else f"{1000 * seconds:.2f} ms"
    return work, time, f"{process.gigabytes:.1f} GB" if process else "", ratio


@cache
def floor(work: str) -> tuple[float, str]:
    """The fastest runtime's seconds a photo, and its name."""
    seconds, runtime = measure("benchmarks.floors", work).last_line.split(maxsplit=1)
    return float(seconds), runtime


def stock_runs(*arguments: object) -> dict[str, Measured]:
    """By Lightning's precision. Emulated bf16 is slower than fp32, so it is run only where it is native."""
    native = compute_dtype("auto", choose_device()) == torch.bfloat16 and not _AVX2_ALONE.items() <= os.environ.items()
    return {kind: measure("benchmarks.stock", kind, *arguments) for kind in ("32-true", "bf16-mixed")[: 1 + native]}


def beside(seconds: float, peers: dict[str, float]) -> str:
    return ", ".join(f"{theirs / seconds:.1f}× {name}" for name, theirs in peers.items())


def frozen_rows(diary: Path, base: Path, scratch: Path) -> Iterator[Row]:
    def fit(name: str, *options: object) -> Measured:
        return measure(
            "pf_lightning", "fit", *options, "--data.path", diary, "--out", scratch / name, cache=scratch / "cache"
        )

    baselines = ("--config", "frozen_baselines", "--data.base", base)
    cold, warm = fit("cold", "--config", "nearest"), fit("warm", "--config", "nearest")
    fit("base", *baselines, "--data.max_records", 1)
    every = fit("every", *baselines)
    stock, (a_photo, runtime) = stock_runs("nearest", diary), floor("resnet")
    times = {kind: run.seconds for kind, run in stock.items()}
    accuracy = json.loads((scratch / "cold/summary.json").read_text())["methods"]["1nn"]["final"]
    for kind, run in stock.items():
        yield row(f"nearest: stock, {kind}", run.seconds, run, f"accuracy {100 * run.numbers[0]:.2f}")
    yield row("nearest: floor", a_photo * pd.read_csv(diary)["image"].nunique(), None, runtime)
    ratios = f"{beside(cold.seconds, times)}, accuracy {100 * accuracy:.2f}"
    yield row("nearest: ours, empty cache", cold.seconds, cold, ratios)
    yield row("nearest: ours, warm cache", warm.seconds, warm, beside(warm.seconds, times))
    yield row(
        "all frozen baselines, warm cache",
        every.seconds,
        every,
        f"{every.seconds / warm.seconds:.2f} of nearest's time",
    )


def step_rows(diary: Path, steps: int) -> Iterator[Row]:
    length = int(pd.read_csv(diary).groupby("person").size().iloc[0])
    first = max(2, length // 2 - steps // 2)
    stock = stock_runs("step", diary, first, steps)
    times = {kind: run.numbers[0] for kind, run in stock.items()}
    for kind, run in stock.items():
        yield row(f"paper's step: stock, {kind}", run.numbers[0], run)
    (trained, trainer), (embedded, runtime) = floor("training"), floor("resnet")
    yield row("paper's step: floor of the update", 2 * _PAIRS * trained, None, trainer)
    yield row("paper's step: floor of re-embedding all", length // 2 * embedded, None, runtime)
    exact = measure("benchmarks.parts", "step", diary, first, steps, "--model.refresh_lazily=false")
    # A lazy step costs more as the memory lags, so the full size times a whole round of 25.
    lazy = measure("benchmarks.parts", "step", diary, first - (steps**2 - steps) // 2, steps**2)
    for name, ours in (("exact", exact), ("re-embedding lazily", lazy)):
        yield row(f"paper's step: ours, {name}", ours.numbers[0], ours, beside(ours.numbers[0], times))
    reduced = measure("benchmarks.parts", "step", diary, first, steps, "--config=reduced")
    yield row("reduced step (less work; no ratio)", reduced.numbers[0], reduced)
    if torch.cuda.is_available():
        pattern = measure("benchmarks.parts", "step", diary, 2, length - 2)
        yield row("the paper's method, a whole pattern after warm-up", pattern.numbers[0] * length, pattern)


def personal_rows(diary: Path, scratch: Path) -> Iterator[Row]:
    def ours(*arguments: object) -> Measured:
        return measure("pf_lightning", *arguments, cache=scratch / "personal-cache")

    (person, own), (_, other) = islice(pd.read_csv(diary).groupby("person")["image"], 2)
    data, state = ("--data.path", diary, "--data.people", person), scratch / "state.pf"
    measure("benchmarks.plain_loop")
    loop = measure("benchmarks.plain_loop", *own)
    fit = ours("fit", "--config", "personal_open", *data, "--out", scratch / "personal")
    yield row(f"{len(own)} photos: a transformers loop", loop.seconds, loop)
    a_photo, runtime = floor("siglip")
    yield row(f"{len(own)} photos: floor", a_photo * len(own), None, runtime)
    yield row("fit personal_open, empty cache", fit.seconds, fit, f"{loop.seconds / fit.seconds:.1f}× the loop")

    ours("learn", state, *data)
    photos = other[~other.isin(own)].tolist()[:_PHOTOS_SERVED]
    starts = [(measure("benchmarks.plain_loop", photo), ours("predict", state, photo)) for photo in photos[:3]]
    loop, predict = (sorted(side, key=lambda run: run.seconds)[1] for side in zip(*starts, strict=True))
    yield row("one photo: a transformers loop", loop.seconds, loop)
    yield row("predict from a shell", predict.seconds, predict, f"{loop.seconds / predict.seconds:.1f}× the loop")

    fresh = measure("benchmarks.serving", state, *photos[:2], cache=scratch / "serving-cache")
    app = measure("benchmarks.serving", state, *photos, cache=scratch / "serving-cache")
    first, later, alone, beside, forward, batched, held = app.numbers
    yield row("learn a new label and answer, with an empty cache", fresh.numbers[0], fresh)
    yield row("the same, as a later process's first", first, app, f"{held:.2f} GB held afterwards")
    yield row("the same, for its next new label", later, None)
    yield row("Personalizer.predict", alone, None, f"{alone / forward:.2f} of decoding and a forward pass")
    yield row("the same beside a busy process", beside, None, f"{beside / alone:.1f} times as long")
    yield row("Personalizer.predict_all, a photo", batched, None)


def small_rows(diary: Path) -> Iterator[Row]:
    ours, river = measure("benchmarks.parts", "neighbours", diary, 3000).numbers
    yield row("1-NN step, 3,000 records", ours, None, f"{river / ours:.1f}× River ({1000 * river:.1f} ms)")
    usage = measure("pf_lightning", "--help")
    yield row("--help", usage.seconds, usage)


def _first_records(diary: Path, people: int, records: int, out: Path) -> Path:
    rows = pd.read_csv(diary).groupby("person").head(records)
    rows = rows[rows["person"].isin(sorted(rows["person"].unique())[:people])]
    rows.assign(image=[diary.resolve().parent / image for image in rows["image"]]).to_csv(out, index=False)
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="A folder with patterns.csv and base/; by default drawn plates.")
    parser.add_argument("--size", choices=SIZES, default="full")
    parser.add_argument("--avx2", action="store_true", help="Hold every side to AVX2, as on a CPU without bf16.")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
    options = parser.parse_args()
    people, records, steps = SIZES[options.size]
    os.environ.update(_AVX2_ALONE if options.avx2 else {})
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        whole = options.data / "patterns.csv" if options.data else write_plates_diary(scratch, people, records)
        diary = _first_records(whole, people, records, scratch / "diary.csv")
        base = options.data / "base" if options.data else write_plates_collection(scratch / "plates-base")
        groups = {
            "frozen": frozen_rows(diary, base, scratch),
            "step": step_rows(diary, steps),
            "personal": personal_rows(diary, scratch),
            "small": small_rows(diary),
        }
        rows = [line for name in options.only for line in groups[name]]
    device = choose_device()
    where = torch.cuda.get_device_name(device) if device.type == "cuda" else f"CPU, {torch.get_num_threads()} threads"
    held = "held to AVX2" if options.avx2 else precision_name(compute_dtype("auto", device))
    say(f"{options.data or 'Synthetic plates'}, {people} × {records} records; {where}; {held}")
    print_table(["work", "time", "peak host memory", "ratio"], rows)


if __name__ == "__main__":
    main()
