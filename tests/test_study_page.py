"""The review page in a real browser, served by the real command."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from study_parts import CODES, said, truth, write_materials

from pf_lightning import Study
from pf_lightning.cli import main

CHROMIUM = os.environ.get("PF_CHROMIUM") or shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH, or named by PF_CHROMIUM")
expect.set_options(timeout=30_000)
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*quiet, "--disable-sync", "--no-first-run"])


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Starts `study review` on twelve new photos, and returns the process, its link and what it opens."""
    monkeypatch.chdir(write_materials(tmp_path))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, Path(__file__).parents[:2])))
    assert (
        main(["study", "add", "study.db", "photos", "--data.vocabulary", "foods.csv", "--config", "method.yaml"]) == 0
    )
    monkeypatch.setenv("BROWSER", "echo")
    started = []

    def start():
        command = [sys.executable, "-m", "pf_lightning", "study", "review", "study.db", "--config", "method.yaml"]
        started.append(process := subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        link, _, opened = (process.stdout.readline().split()[-1] for _ in range(3))
        assert link.startswith("http://127.0.0.1:") and link.partition("#")[2] not in opened
        return process, link, opened

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def tab(browser):
    """Opens a link. At the end, no tab has had an error or a dialog, or asked for anything from elsewhere."""
    context, faults, asked = browser.new_context(), [], []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("dialog", faults.append)
    context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    context.on("request", lambda request: asked.append(request.url))

    def open_tab(link):
        page = context.new_page()
        page.goto(link)
        return page

    yield open_tab
    context.close()
    assert not faults and all(re.match(r"file:|(blob:)?http://127\.0\.0\.1:", url) for url in asked)


def at_rest(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def press(page, *keys):
    for key in keys:
        at_rest(page)
        page.keyboard.press(key)
    at_rest(page)


def choose(page, text, key="Enter"):
    page.keyboard.type(text)
    page.keyboard.press(key)
    expect(page.locator("#search")).to_have_value("")


def shown(page):
    """The photo as `said` names it, and its true food."""
    at_rest(page)
    person, file = (page.locator(part).inner_text() for part in ("#person", "#file"))
    return f"{person}/{file[0]}", truth(file)


def on_disk():
    with Study("study.db") as study:
        return said(study)


def test_from_folders_to_the_sheet_by_keyboard_through_a_reload_and_a_kill(serve, tab):
    server, _, opened = serve()
    page, expected = tab(opened), {}
    photo, food = shown(page)
    expect(page.locator("#time")).to_contain_text("2024")
    expect(page.locator("#options li").first).to_contain_text(re.compile(rf"{food}.*%"))
    expect(page.locator("#wrong")).to_contain_text("likely wrong")
    assert page.locator("#photo img").evaluate("image => image.naturalWidth") > 0
    press(page, "Enter")
    expected[photo] = (food, "confirmed")
    expect(page.locator("#status")).to_contain_text(f"Saved: {food}")
    expect(page.locator("#similar .tile")).to_contain_text([food])

    skipped = shown(page)
    press(page, "ArrowRight")
    photo = shown(page)[0]
    assert photo != skipped[0]
    choose(page, "petits")
    choose(page, "0450", "Shift+Enter")
    press(page, "Backspace")
    choose(page, MARKUP)
    expect(page.locator(".chip bdi")).to_have_text(["peas", MARKUP])
    press(page, "Enter")
    expected[photo] = (f"peas + {MARKUP}", "typed")

    photo = shown(page)[0]
    press(page, "Delete")
    assert on_disk() == expected | {photo: ("", "typed")}
    page.reload()
    expect(page.locator("#reviewed")).to_have_text("3 of 12 reviewed")
    press(page, "Control+z")
    assert shown(page)[0] == photo and on_disk() == expected

    page.keyboard.press("Delete")
    expect(page.locator("#status")).to_contain_text("Saved: no food")
    server.kill()
    server.wait()
    expected[photo] = ("", "typed")
    press(page, "Delete")
    expect(page.locator("#trouble")).to_contain_text("Not saved")
    assert on_disk() == expected

    server, link, _ = serve()
    page = tab(link)
    expect(page.locator("#reviewed")).to_have_text("3 of 12 reviewed")
    press(page, "Alt+2")
    tiles, group = page.locator("#tiles .tile").count(), page.locator("#group-name bdi").all_inner_texts()
    press(page, "Space", "Enter")
    expect(page.locator("#reviewed")).to_have_text(f"{3 + tiles - 1} of 12 reviewed")
    in_bulk = {photo: answer for photo, answer in on_disk().items() if photo not in expected}
    assert list(in_bulk.values()) == [(" + ".join(group), "bulk")] * (tiles - 1) and in_bulk

    server.send_signal(signal.SIGINT)
    assert server.wait(30) == 0
    assert main(["study", "export", "study.db", "--out", "coded.xlsx", "--config", "method.yaml"]) == 0
    rows = pd.read_excel("coded.xlsx", dtype=str, keep_default_na=False)
    labels = rows.groupby(rows["image"].str.extract(r"photos/(\w+/\d)")[0])["label"].agg(" + ".join)
    coded = {
        photo: re.sub(r"\w+", lambda word: CODES.get(word[0], word[0]), label)
        for photo, (label, _) in (expected | in_bulk).items()
    }
    assert {photo: labels[photo] for photo in coded} == coded
    assert len(labels) == 12 and not labels.drop(list(coded)).str.strip(" +").any()


def test_two_tabs_a_tablet_and_merging(serve, tab):
    link = serve()[1]
    first, second = tab(link), tab(link)
    photo, food = shown(first)
    assert shown(second)[0] == photo
    choose(first, MARKUP)
    press(first, "Enter")
    press(second, "Enter")
    expect(second.locator("#trouble")).to_contain_text(
        f"Not saved: this photo was changed elsewhere, and is now {MARKUP}"
    )
    expect(second.locator(".chip bdi")).to_have_text([MARKUP])
    assert on_disk() == {photo: (MARKUP, "typed")}

    first.set_viewport_size({"width": 768, "height": 1024})
    first.locator("#similar .tile").click()
    expect(first.locator(".chip bdi")).to_have_text([MARKUP])
    for view, control in (("One by one", "#accept"), ("Grid", "#confirm"), ("Foods", "#rename")):
        first.get_by_role("button", name=view, exact=True).click()
        at_rest(first)
        expect(first.locator(control)).to_be_in_viewport(ratio=1)
        assert first.evaluate("document.documentElement.scrollWidth") == 768
    expect(first.locator("#food-name bdi")).to_have_text(MARKUP)
    first.locator("#new-name").fill(CODES[food])
    press(first, "Enter")
    assert on_disk() == {photo: (food, "typed")}
    first.locator("#renames button").click()
    at_rest(first)
    assert on_disk() == {photo: (MARKUP, "typed")}

    stranger = tab(link.partition("#")[0])
    expect(stranger.locator("#trouble")).to_contain_text("link is incomplete")
    assert stranger.locator("#photo img, .tile").count() == 0
