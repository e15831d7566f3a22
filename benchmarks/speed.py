"""Time us beside the stock recipe, River and the bare encoder, one process at a time, and print the ratios."""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import torch

from benchmarks.measuring import Measured, measure
from pf_lightning.encoders.hardware import choose_device, compute_dtype, precision_name
from pf_lightning.files.terminal import print_table, say
from pf_lightning.simulation.plates import write_plates_collection, write_plates_diary

Row = tuple[str, str, str, str]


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


def small_rows(diary: Path) -> Iterator[Row]:
    app = measure("benchmarks.parts", "personalizer", diary)
    predict, forward = app.numbers
    yield row(
        "Personalizer.predict",
        predict,
        app,
        f"{predict / forward:.2f} of decoding and a forward pass ({1000 * forward:.0f} ms)",
    )
    ours, river = measure("benchmarks.parts", "neighbours", diary, 3000).numbers
    yield row("1-NN step, 3,000 records", ours, None, f"{river / ours:.1f}× River ({1000 * river:.1f} ms)")
    usage = measure("pf_lightning", "--help")
    yield row("--help", usage.seconds, usage)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="A folder with patterns.csv and base/; by default drawn plates.")
    parser.add_argument("--steps", type=int, default=10, help="How many of the paper's steps to time.")
    parser.add_argument("--only", nargs="+", choices=["frozen", "step", "small"], default=["frozen", "step", "small"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        diary = options.data / "patterns.csv" if options.data else write_plates_diary(scratch, people=20, records=300)
        base = options.data / "base" if options.data else write_plates_collection(scratch / "plates-base")
        groups = {
            "frozen": frozen_rows(diary, base, scratch),
            "step": step_rows(diary, options.steps),
            "small": small_rows(diary),
        }
        rows = [line for name in options.only for line in groups[name]]
    device = choose_device()
    where = torch.cuda.get_device_name(device) if device.type == "cuda" else f"CPU, {torch.get_num_threads()} threads"
    say(f"{diary if options.data else 'Synthetic plates'}; {where}; {precision_name(compute_dtype('auto', device))}")
    print_table(["work", "time", "peak host memory", "ratio"], rows)


if __name__ == "__main__":
    main()
