import base64
import io
import json
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image
from scipy import stats

from pf_lightning.cli import main
from pf_lightning.core.errors import InputError
from pf_lightning.experiments.figures import save_figures
from pf_lightning.experiments.results import load_run
from pf_lightning.experiments.tables import PREDICTION_COLUMNS, food_list
from pf_lightning.files.spreadsheet import write_csv
from pf_lightning.report import output, page, write_report
from pf_lightning.report.mistakes import Confusion, confusions
from pf_lightning.report.runs import group_by_diary, read_runs

NEAREST = {"a": "0010", "b": "0000", "c": "0011"}
BETTER = {"a": "1011", "b": "0001", "c": "0011"}
REDUCED = "BarlowTwins at rate 0.3, RandomDualInstance, last block only, re-embedding every 10"


def make_run(folder, methods, *, foods=("rice", "soup"), diary=(), **summary):
    """`methods` gives each person's hits as a string of 0 and 1. Two foods alternate, and a miss names the other."""
    rows = []
    for method, people in methods.items():
        for person, hits in people.items():
            for i, hit in enumerate(map(int, hits)):
                label, guess = foods[i % 2], foods[(i + 1 - hit) % 2]
                rank = 2 - hit if hit or i > 1 else None
                rows.append([method, person, i + 1, label, guess, hit, rank, int(i < 2), 0, None, None, f"{i}.png"])
    columns = dict(list(PREDICTION_COLUMNS.items())[:12])  # Those of format 1.
    write_csv(folder / "predictions.csv", pd.DataFrame(rows, columns=list(columns)).astype(columns))
    people = next(iter(methods.values()), {})
    about = {
        "path": str(folder.parent / "diary.csv"),
        "synthetic": False,
        "records": sum(map(len, people.values())),
        "repeated_photos": 0,
        "skipped_records": 0,
        "patterns": {person: f"digest of {person}" for person in [*people, *summary.get("failed", ())]},
    }
    record = {"format": 1, "methods": {name: {"candidates": "seen"} for name in methods}, "failed": {}}
    record |= {"diary": about | dict(diary), "encoder": "resnet", "update": "frozen"} | summary
    (folder / "summary.json").write_text(json.dumps(record))
    return folder


class Report:
    def __init__(self, folder, terminal):
        self.terminal = terminal
        self.markdown, self.latex, self.csv, self.html = (
            (folder / name).read_text("utf-8") for name in ("table.md", "table.tex", "table.csv", "report.html")
        )
        self.table = pd.read_csv(folder / "table.csv")

    def row(self, method, run, group=1):
        (row,) = self.table.query("method == @method and run == @run and group == @group").itertuples()
        return row

    def says_everywhere(self, text):
        return all(text in form for form in (self.terminal, self.markdown, self.latex, self.csv, self.html))


class Markup(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += text


@pytest.fixture
def quick_figures(monkeypatch):
    monkeypatch.setattr(output, "draw_panels", lambda panels, draw, formats: dict.fromkeys(formats, b""))


@pytest.fixture
def report(tmp_path, capsys, quick_figures):
    """Report on everything in `tmp_path`."""

    def run(*options):
        assert main(["report", str(tmp_path), "--out", str(tmp_path / "out"), *options]) == 0
        return Report(tmp_path / "out", capsys.readouterr().out)

    return run


def test_figures_of_a_row(tmp_path, report):
    make_run(tmp_path / "one", {"1nn": NEAREST, "spc": BETTER})
    result = report("--note", "A reduced setting")
    row = result.row("spc", "one")
    assert (row.encoder, row.update, row.candidates, row.people) == ("resnet", "frozen", "seen", 3)
    assert (row.mean_t2, row.mean_t4, row.std_t4) == pytest.approx((50 / 3, 50, 25), abs=1e-3)
    assert (row.first_time, row.repeat) == pytest.approx((50 / 3, 250 / 3), abs=1e-3)
    interval = stats.ttest_rel([75, 25, 50], [25, 0, 50]).confidence_interval()
    assert (row.difference, row.difference_low, row.difference_high) == pytest.approx((25, *interval), abs=1e-3)
    assert "50.0 ± 25.0" in result.terminal and "+25.0 [-37.1, +87.1]" in result.terminal
    assert result.says_everywhere("A reduced setting")
    assert not any(flag in result.terminal for flag in ("CUT SHORT", "INCOMPLETE", "synthetic", "not comparable"))


def test_a_subset_is_paired_on_its_own_people(tmp_path, report):
    make_run(tmp_path / "all", {"1nn": NEAREST})
    make_run(tmp_path / "few", {"1nn": {"a": "1011", "b": "0001"}}, update=REDUCED, diary={"path": "moved/copy.csv"})
    result = report()
    row = result.row("1nn", "few", group=2)
    assert (row.people, row.difference, row.difference_people, row.baseline) == (2, 37.5, 2, "1nn (all)")
    assert (result.row("1nn", "all").mean_t4, result.row("1nn", "all", group=2).mean_t4) == (25, 12.5)
    assert result.says_everywhere("Means over different people are not comparable")
    assert result.says_everywhere("last block only")


@pytest.mark.parametrize(
    ("diaries", "groups"),
    [
        ([{"a": 1, "b": 1}, {"a": 1, "b": 2}], ["0", "1"]),
        ([{"a": 1}, {"b": 1}], ["0", "1"]),
        ([{"a": 1}, {"b": 1}, {"a": 1, "b": 1}], ["012"]),
        ([{"a": 1, "b": 1}, {"a": 1, "b": 2}, {"a": 1}], ["02", "1"]),
    ],
)
def test_diaries_are_told_apart_by_content(tmp_path, diaries, groups):
    for number, patterns in enumerate(diaries):
        make_run(
            tmp_path / str(number),
            {"1nn": dict.fromkeys(patterns, "01")},
            diary={"patterns": {k: str(v) for k, v in patterns.items()}},
        )
    assert ["".join(run.name for run in group) for group in group_by_diary(read_runs([tmp_path])[0])] == groups


def test_another_diary_never_lends_its_baseline(tmp_path, report):
    make_run(tmp_path / "one", {"1nn": NEAREST})
    make_run(tmp_path / "two", {"spc": BETTER}, diary={"patterns": dict.fromkeys(BETTER, "other")})
    result = report()
    assert pd.isna(result.row("spc", "two").difference)
    assert result.latex.count(r"\begin{tabular}") == result.table["diary"].nunique() == 2
    assert "No run on this diary has the baseline" in result.terminal


def test_the_baseline_is_frozen_and_has_the_same_encoder_if_possible(tmp_path, report):
    make_run(tmp_path / "dino" / "run", {"1nn": BETTER}, encoder="dino")
    make_run(tmp_path / "resnet" / "run", {"1nn": NEAREST, "spc": BETTER})
    make_run(tmp_path / "trained", {"1nn": BETTER, "spc": BETTER}, update=REDUCED)
    make_run(tmp_path / "vit", {"spc": BETTER}, encoder="vit")
    result = report()
    assert (result.row("spc", "trained").baseline, result.row("spc", "trained").difference) == ("1nn (resnet/run)", 25)
    assert "vit: the baseline has another encoder" in result.terminal
    assert report("--baseline", "spc").row("1nn", "resnet/run").difference == -25


def test_a_run_cut_short_is_paired_at_its_last_step(tmp_path, report):
    make_run(tmp_path / "full", {"1nn": BETTER})
    make_run(tmp_path / "cut", {"spc": dict.fromkeys(BETTER, "11")}, diary={"records": 12})
    result = report()
    row = result.row("spc", "cut")
    assert (row.difference, row.people_t4) == pytest.approx((250 / 3, 0), abs=1e-3)
    assert result.says_everywhere("cut: CUT SHORT, at t=2")


def test_people_of_unequal_length(tmp_path, report):
    make_run(tmp_path / "one", {"1nn": {"a": "0011", "b": "00"}, "spc": {"a": "0111", "b": "01"}})
    result = report()
    row = result.row("spc", "one")
    assert (row.people_t2, row.people_t4, row.mean_t4, row.difference) == (2, 1, 75, 37.5)
    assert "75.0 (n=1)" in result.terminal and "CUT SHORT" not in result.terminal


def test_one_person_with_one_record(tmp_path, capsys):
    out = write_report([make_run(tmp_path / "one", {"1nn": {"a": "0"}, "spc": {"a": "1"}})], tmp_path / "out")
    result = Report(out, capsys.readouterr().out)
    assert "| +100.0 |" in result.markdown and "has no interval" in result.markdown
    assert not re.search(r"\bnan\b", result.terminal)
    assert Image.open(out / "figure3.png").format == "PNG"


def test_flaws_are_flagged(tmp_path, report):
    flaws = {"synthetic": True, "skipped_records": 2, "repeated_photos": 1, "records": 16}
    make_run(tmp_path / "one", {"1nn": NEAREST}, failed={"d": "collapsed"}, diary=flaws)
    make_run(tmp_path / "none", {}, failed={"z": "collapsed"})
    (tmp_path / "going").mkdir()
    (tmp_path / "going" / "run.json").write_text("{}")
    result = report()
    for flag in ("1 of 4 people failed (d)", "synthetic", "2 records skipped", "1 record with a photo"):
        assert result.says_everywhere(flag)
    assert result.says_everywhere("unfinished: going") and result.says_everywhere("every person failed: none")


def test_a_narrow_terminal_keeps_each_number_whole(tmp_path, report, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "60")
    make_run(tmp_path / "one", {"1nn": NEAREST, "spc": BETTER})
    printed = report().terminal
    assert printed.count("spc ") > 1 and "50.0 ± 25.0" in printed and "+25.0 [-37.1, +87.1]" in printed


def test_confusions_join_spellings_of_a_food():
    pairs = [("Ice_cream", "rice"), ("ice cream", "Rice"), ("soup,tea", "tea,rice"), ("soup", ""), ("soup", "SOUP")]
    cells = [[food_list(filter(None, foods.split(","))) for foods in pair] for pair in pairs]
    table = pd.DataFrame(cells, columns=["foods", "predicted_foods"]).assign(f1=0, first_time=[1, 0, 0, 1, 0])
    assert confusions(table) == [Confusion("Ice_cream", "rice", 2, 1), Confusion("soup", "rice", 1, 0)]


def test_text_stays_text(tmp_path, report):
    text = '=<script>"$x$\\input{y}|%[red]\x1b{{7*7}}'
    run = make_run(tmp_path / "one", {text: {text: "0010"}}, foods=(text, "麻婆豆腐"), encoder=text, update=text)
    result = report("--note", text)
    markup = Markup(result.html)
    assert "script" not in [tag for tag, _ in markup.tags]
    assert text.replace("\x1b", r"\x1b") in markup.text and "麻婆豆腐" in markup.text
    links = [value for _, attributes in markup.tags for name, value in attributes.items() if name in ("src", "href")]
    assert links and all(link.startswith("data:") for link in links)
    assert "\x1b" not in result.terminal and "[red]" in result.terminal
    assert r"\input" not in result.latex and r"\$x\$\textbackslash{}input\{y\}\textbar{}\%{[}red{]}" in result.latex
    assert r'=\<script\>"\$x\$\\input{y}\|%\[red\]' in result.markdown
    assert all(result.table.loc[0, column].startswith("'=") for column in ("method", "encoder", "update", "notes"))
    assert str(run.parent) not in result.html


def test_a_run_s_config_is_never_read(tmp_path, report):
    run = make_run(tmp_path / "one", {"1nn": NEAREST})
    (run / "config.yaml").write_text(f"!!python/object/apply:os.mkdir [{tmp_path / 'ran'}]")
    assert report().row("1nn", "one").mean_t4 == 25
    assert not (tmp_path / "ran").exists()


def test_thumbnails(tmp_path, report, monkeypatch):
    def thumbnails(html):
        found = re.findall('"data:image/jpeg;base64,(.*?)"', html)
        return [Image.open(io.BytesIO(base64.b64decode(content))) for content in found]

    make_run(tmp_path / "one", {"1nn": NEAREST, "spc": BETTER})
    for number in range(3):
        Image.new("L", (300, 200), 100 * number).save(tmp_path / f"{number}.png")
    html = report().html
    assert [image.getpixel((5, 5))[0] for image in thumbnails(html)] == pytest.approx([0, 100, 200], abs=2)
    assert "1 of 4 photos could not be read" in html and "Hits and misses of c" in html
    html = report("--photos", "false", "--person", "a", "--method", "1nn").html
    assert not thumbnails(html) and re.findall('<li class="(hit|miss)"', html) == ["miss", "miss", "hit", "miss"]
    monkeypatch.setattr(page, "MOST_THUMBNAILS", 2)
    html = report().html
    assert len(thumbnails(html)) == 2 and "the first 2 records" in html


def test_a_lock_file_of_the_users_own_is_kept(tmp_path):
    run = make_run(tmp_path / "one", {"1nn": NEAREST})
    (tmp_path / ".lock").write_text("mine")
    write_report([run], tmp_path)
    assert (tmp_path / ".lock").read_text() == "mine"


def test_only_an_earlier_report_is_replaced(tmp_path, report, monkeypatch):
    run = make_run(tmp_path / "one", {"1nn": NEAREST})
    report()
    assert "in place of the earlier one" in report("--note", "again").terminal
    (tmp_path / "out" / "table.tex").write_text("my edits")
    with pytest.raises(InputError, match=r"holds table\.tex, which"):
        write_report([run], tmp_path / "out")
    assert (tmp_path / "out" / "table.tex").read_text() == "my edits"
    monkeypatch.chdir(tmp_path)
    first, second = write_report([run]), write_report([run, Path("one")])
    assert first != second and len(pd.read_csv(second / "table.csv")) == 1


@pytest.mark.parametrize(
    ("name", "old", "new", "options", "message"),
    [
        ("summary.json", '"encoder"', '"other"', [], "summary.json: damaged"),
        ("summary.json", '"c":', '"d":', [], "its people are not"),
        ("predictions.csv", "1nn,a,2,", "1nn,a,3,", [], "a step is missing or repeated"),
        ("summary.json", "", "", ["--baseline", "spcc"], "no method, run or run folder is called 'spcc'"),
        ("summary.json", "", "", ["--person", "z"], "The people are a, b, c"),
        ("summary.json", "", "", ["--method", "z"], "The methods are 1nn"),
        ("summary.json", "", "", ["absent"], "absent: no such folder"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, capsys, name, old, new, options, message):
    run = make_run(tmp_path / "one", {"1nn": NEAREST})
    (run / name).write_text((run / name).read_text().replace(old, new))
    assert main(["report", str(run), *options, "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.filterwarnings("error")
def test_the_curve_has_its_ceiling_and_literal_labels(tmp_path, monkeypatch):
    drawn, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda *given, **options: (drawn.append(given[0]), save(*given, **options)))
    name = r"_$\nonsense{$ 麻婆"
    save_figures(load_run(make_run(tmp_path / "one", {name: NEAREST}, encoder=name)))
    (axes,) = drawn[0].axes
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["50.0  ceiling (seen)", f"25.0  {name}"]
    assert [line.get_ydata()[-1] for line in axes.lines] == [25, 50]


def test_a_report_imports_no_torch(tmp_path):
    arguments = ["report", str(make_run(tmp_path / "one", {"1nn": NEAREST})), "--out", str(tmp_path / "out")]
    program = (
        f"import sys; from pf_lightning.cli import main; assert main({arguments!r}) == 0;"
        "assert not {'torch', 'pytorch_lightning', 'matplotlib.pyplot'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


def test_a_real_run(tmp_path, plates, tiny_weights, report):
    encoder = {"class_path": "pf_lightning.encoders.TimmEncoder", "init_args": {"weights": str(tiny_weights)}}
    options = ["--data.path", str(plates), "--model.encoder", json.dumps(encoder), "--trainer.limit_train_batches", "8"]
    assert main(["fit", *options, "--out", str(tmp_path / "one")]) == 0
    result = report()
    for name, method in load_run(tmp_path / "one").summary.methods.items():
        assert result.row(name, "one").mean_t8 == pytest.approx(100 * method.final, abs=1e-3)
    assert result.says_everywhere("CUT SHORT, at t=8") and result.html.count("data:image/jpeg") == 8


def test_a_fingerprint_outranks_the_encoders_name(tmp_path, report):
    make_run(tmp_path / "a_namesake", {"1nn": BETTER}, encoder_fingerprint="other")
    make_run(tmp_path / "b_unknown", {"1nn": BETTER})
    make_run(tmp_path / "renamed", {"1nn": NEAREST}, encoder="copy", encoder_fingerprint="same")
    make_run(tmp_path / "mine", {"spc": BETTER}, encoder_fingerprint="same")
    make_run(tmp_path / "third", {"spc": BETTER}, encoder_fingerprint="third")
    result = report()
    assert (result.row("spc", "mine").baseline, result.row("spc", "mine").difference) == ("1nn (renamed)", 25)
    assert result.row("spc", "third").baseline == "1nn (b_unknown)"
    assert "another encoder" not in result.terminal
