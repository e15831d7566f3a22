"""The timings of docs/study-reference.md, under `personal_open` with generated features. It needs Chromium."""

import argparse
import hashlib
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from playwright.sync_api import sync_playwright

from benchmarks.measuring import seconds_of
from pf_lightning.core.meal import Photo
from pf_lightning.data.vocabulary import common_names
from pf_lightning.files.terminal import print_table, progress_shown
from pf_lightning.simulation.plates import draw_plate
from pf_lightning.study import Review, Study, StudyMeal

FOODS, FOODS_A_PERSON = sorted(common_names())[::3][:200], 40
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# From the key's event to the frame that shows the next photo, on the page's own clock.
STOPWATCH = """() => {
  let pressed;
  addEventListener("keydown", (event) => ([pressed, window.took] = [event.timeStamp, null]), true);
  const drawn = () => requestAnimationFrame(() => (window.took = performance.now() - pressed));
  new MutationObserver(drawn).observe(document.getElementById("photo"), { childList: true });
}"""


def fill(study: Study, people: int, meals: int, labelled: int, with_regions: int, photo: Path | None = None) -> None:
    """Each person's first meals are `labelled`. Only the first people have regions, as they take most of the file."""
    rng, generator = random.Random(0), torch.Generator().manual_seed(0)
    names, regions = study.embedder.embed_names(FOODS), study.embedder.encoder.regions
    looks = 0.15 * names + 0.5 * F.normalize(torch.randn(names.shape, generator=generator))
    known = Photo(hashlib.sha256(photo.read_bytes() if photo else b"").hexdigest())
    for person in range(people):
        own = rng.sample(range(len(FOODS)), FOODS_A_PERSON)
        eaten = rng.choices(own, [1 / rank for rank in range(1, len(own) + 1)], k=meals)
        noise = torch.randn(meals, 1 + regions * (person < with_regions), names.shape[1], generator=generator)
        features = F.normalize(looks[eaten][:, None] + 0.8 * F.normalize(noise, dim=2), dim=2)
        with study.database.transaction(write=True):
            for number, food in enumerate(eaten):
                eaten_at = datetime(2024, 1, 1) + timedelta(hours=7 * number)
                meal = StudyMeal(known, (), eaten_at, f"p{person}", (photo,) if photo else ())
                if number < labelled:
                    meal = replace(meal, foods=(FOODS[food],), origin="typed")
                study.table.insert(meal, features[number])
            study.table.tally.sum_up()


def many_people(path: Path, people: int, timed: int) -> Iterator[tuple[str, list[float]]]:
    with Study(path, vocabulary=FOODS) as study:
        fill(study, people, 300, 298, timed + 1)
    with Study(path) as study:
        turns = []
        for person in range(timed + 1):
            first, second = study.meals(f"p{person}")[-2:]
            calls = [(study.suggest, first), (study.answer, first, FOODS[person]), (study.suggest, second)]
            turns.append([1000 * seconds_of(*call) for call in calls])
    steps = ["a suggestion for someone not in memory", "an answer", "their next suggestion"]
    for step, times in zip(steps, zip(*turns[1:], strict=True), strict=True):  # The first loads the encoder.
        yield f"{people:,} people × 300 meals: {step}", list(times)


def key_presses(path: Path, photos: int, presses: int, pause: float) -> Iterator[tuple[str, list[float]]]:
    """A fifth is reviewed already. Every meal has the same file: a drawn plate with noise, of 12 megapixels."""
    plate = draw_plate("peas", 1, random.Random(0), 1000).resize((4032, 3024))
    noise = Image.effect_noise(plate.size, 60).convert("RGB")
    Image.blend(plate, noise, 0.1).save(photo := path.with_suffix(".jpg"), quality=90)
    with Study(path, vocabulary=FOODS) as study:
        fill(study, photos // 250, 250, 50, photos, photo)
        Review(study)
    command = [sys.executable, "-m", "pf_lightning", "study", "review", str(path), "--browser", "false"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
            page.goto(re.search(r"http\S+", server.stdout.readline())[0])
            page.wait_for_selector("#photo img")
            page.evaluate(STOPWATCH)
            times = []
            for _ in range(presses):
                time.sleep(pause)
                page.keyboard.press("Enter")
                times.append(page.wait_for_function("() => window.took").json_value())
        finally:
            server.terminate()
    yield f"{photos:,} photos: from a key press to the next photo", times


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--people", type=int, default=1000, help="0 leaves this part out.")
    add("--photos", type=int, default=5000, help="Likewise.")
    add("--repeats", type=int, default=40)
    add("--pause", type=float, default=1.0, help="The seconds for which the reviewer looks at each photo.")
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder, progress_shown(False):
        if options.photos:
            rows += key_presses(Path(folder, "page.db"), options.photos, options.repeats, options.pause)
        if options.people:
            rows += many_people(Path(folder, "people.db"), options.people, options.repeats)
    figures = [[name, *(f"{value:.0f}" for value in np.percentile(times, [50, 90, 100]))] for name, times in rows]
    print_table(["ms", "median", "90th percentile", "slowest"], figures)
