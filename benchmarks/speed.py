"""Time us beside the stock recipe, River and the bare encoder, one process at a time, and print the ratios."""

import argparse
import json
import os
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pandas as pd
import torch

from benchmarks.measuring import Measured, measure
from pf_lightning.encoders.hardware import choose_device, compute_dtype, precision_name
from pf_lightning.files.terminal import print_table, say
from pf_lightning.simulation.plates import write_plates_collection, write_plates_diary

Row = tuple[str, str, str, str]
SIZES = {"short": (2, 100, 1), "full": (20, 300, 10)}
"""People, records a person, and timed steps of the paper's method."""
GROUPS = ["frozen", "step", "personal", "small"]
_PHOTOS_SERVED = 24
_AVX2_ALONE = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}


def row(work: str, seconds: float, process: Measured | None, ratio: str = "") -> Row:
    time = f"{seconds:.2f} s" if seconds >= 0.2 else f"{1000 * seconds:.2f} ms"
    return work, time, f"{process.gigabytes:.1f} GB" if process else "", ratio


def frozen_rows(diary: Path, base: Path, scratch: Path) -> Iterator[Row]:
    def fit(name: str, *options: object) -> Measured:
        return measure(
            "pf_lightning", "fit", *options, "--data.path", diary, "--out", scratch / name, cache=scratch / "cache"
        )

    baselines = ("--config", "frozen_baselines", "--data.base", base)
    cold, warm = fit("cold", "--config", "nearest"), fit("warm", "--config", "nearest")
    fit("base", *baselines, "--data.max_records", 1)
    every = fit("every", *baselines)
    floor = measure("benchmarks.parts", "embedding_floor", diary)
    stock, mixed = (measure("benchmarks.stock", "nearest", diary, precision) for precision in ("32-true", "bf16-mixed"))
    accuracy = json.loads((scratch / "cold/summary.json").read_text())["methods"]["1nn"]["final"]
    yield row("nearest: stock recipe", stock.seconds, stock, f"accuracy {100 * stock.numbers[0]:.2f}")
    yield row("nearest: stock, bf16-mixed", mixed.seconds, mixed, f"{stock.seconds / mixed.seconds:.1f}× stock")
    yield row("nearest: floor", floor.numbers[0], floor, f"{floor.seconds:.1f} s with start-up")
    ratios = f"{stock.seconds / cold.seconds:.1f}× stock, {cold.seconds / floor.numbers[0]:.2f} of floor"
    yield row("nearest: ours, empty cache", cold.seconds, cold, f"{ratios}, accuracy {100 * accuracy:.2f}")
    yield row("nearest: ours, warm cache", warm.seconds, warm, f"{stock.seconds / warm.seconds:.1f}× stock")
    yield row(
        "all frozen baselines, warm cache",
        every.seconds,
        every,
        f"{every.seconds / warm.seconds:.2f} of nearest's time",
    )


def step_rows(diary: Path, steps: int) -> Iterator[Row]:
    length = int(pd.read_csv(diary).groupby("person").size().iloc[0])
    first = max(2, length // 2 - steps // 2)
    stock, mixed = (
        measure("benchmarks.stock", "step", diary, kind, first, steps) for kind in ("32-true", "bf16-mixed")
    )
    floor = measure("benchmarks.parts", "step_floor", diary, length // 2 + 1)
    ours = measure("benchmarks.parts", "step", diary, first, steps, "paper_simsiam")
    reduced = measure("benchmarks.parts", "step", diary, first, steps, "paper_simsiam", "reduced")
    (stock_time,), (mixed_time,), (floor_time,), (time,) = stock.numbers, mixed.numbers, floor.numbers, ours.numbers
    yield row("paper's step: stock recipe", stock_time, stock)
    yield row("paper's step: stock, bf16-mixed", mixed_time, mixed, f"{stock_time / mixed_time:.1f}× stock")
    yield row("paper's step: floor", floor_time, floor)
    ratios = f"{stock_time / time:.1f}× stock, {mixed_time / time:.1f}× bf16-mixed, {time / floor_time:.2f} of floor"
    yield row("paper's step: ours", time, ours, ratios)
    yield row("reduced step (less work; no ratio)", reduced.numbers[0], reduced)
    if torch.cuda.is_available():
        pattern = measure("benchmarks.parts", "step", diary, 2, length - 2, "paper_simsiam")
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
    yield row("fit personal_open, empty cache", fit.seconds, fit, f"{loop.seconds / fit.seconds:.1f}× the loop")

    ours("learn", state, *data)
    photos = other[~other.isin(own)].tolist()[:_PHOTOS_SERVED]
    starts = [(measure("benchmarks.plain_loop", photo), ours("predict", state, photo)) for photo in photos[:3]]
    loop, predict = (sorted(side, key=lambda run: run.seconds)[1] for side in zip(*starts, strict=True))
    yield row("one photo: a transformers loop", loop.seconds, loop)
    yield row("predict from a shell", predict.seconds, predict, f"{loop.seconds / predict.seconds:.1f}× the loop")

    app = measure("benchmarks.serving", state, *photos, cache=scratch / "personal-cache")
    first, later, alone, beside, forward, batched, held = app.numbers
    yield row("learn a first new label, and answer", first, app, f"{held:.2f} GB held afterwards")
    yield row("learn a later new label, and answer", later, None)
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
