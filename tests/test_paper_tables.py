"""Seeds, names, baselines and tests in a report, and its LaTeX."""

# ruff: noqa: F811

import re
import shutil
import subprocess

import numpy as np
import pytest
from scipy import stats
from test_report import BETTER, NEAREST, REDUCED, make_run, quick_figures, report  # noqa: F401

from pf_lightning.cli import main
from pf_lightning.experiments.intervals import estimate

BEST = {"a": "1111", "b": "0111", "c": "1111"}


def trained(folder, hits, name="mine", seed=0, settings=(), methods=("1nn",), **summary):
    settings = {"model.ssl": "pf_lightning.ssl.SimSiam", "model.ssl.lr": 0.1, "seed_everything": seed} | dict(settings)
    methods = dict.fromkeys(methods, hits)
    return make_run(folder, methods, name=name, seed=seed, settings=settings, update=REDUCED, **summary)


def test_seeds_are_one_row_whose_interval_covers_them(tmp_path, report):
    make_run(tmp_path / "frozen", {"1nn": NEAREST})
    for seed, hits in enumerate((NEAREST, BETTER, BEST)):
        trained(tmp_path / f"s{seed}", hits, seed=seed)
    shutil.copytree(tmp_path / "s2", tmp_path / "s2 copy")
    result = report()
    row, finals = result.row("1nn", "mine"), np.array([[25, 75, 100], [0, 25, 75], [50, 50, 100.0]])
    assert (len(result.table), row.seeds, row.folders) == (2, 3, "s0 s1 s2")
    assert (row.mean_t4, row.std_t4) == pytest.approx((finals.mean(), finals.mean(1).std(ddof=1)), abs=1e-3)
    gap, over_people = estimate(finals, finals[:, :1]), stats.ttest_rel(finals.mean(1), finals[:, 0])
    assert (row.difference_high, row.p) == pytest.approx((gap.mean + gap.margin, gap.p), abs=1e-3)
    assert row.difference_high > over_people.confidence_interval().high + 10


def test_luck_that_a_seed_brings_to_both_sides_is_no_part_of_their_difference(tmp_path, report):
    gains = {"a": "110", "b": "100", "c": "111"}
    for seed, luck in enumerate(("0000", "1111", "0011")):
        trained(tmp_path / f"theirs{seed}", dict.fromkeys(gains, luck + "000"), "theirs", seed)
        trained(tmp_path / f"mine{-seed % 3}", {person: luck + gain for person, gain in gains.items()}, seed=seed)
    row, expected = report("--baseline=theirs").row("1nn", "mine"), stats.ttest_1samp(np.array([2, 1, 3]) / 0.07, 0)
    assert (row.difference_low, row.difference_high) == pytest.approx(expected.confidence_interval(), abs=1e-3)
    assert row.p == pytest.approx(expected.pvalue, 1e-4)


def test_rows_are_named_by_what_sets_them_apart(tmp_path, report):
    barlow = {"model.ssl": "pf_lightning.ssl.BarlowTwins", "model.ssl.lr": 0.3, "model.ssl.trust": 1}
    trained(tmp_path / "0", BEST, settings=barlow)
    trained(tmp_path / "1", BEST)
    trained(tmp_path / "2", BEST, settings={"model.ssl.lr": 0.01})
    trained(tmp_path / "3", BEST, "edited")
    trained(tmp_path / "4", BETTER, "edited")
    trained(tmp_path / "5", BEST, "encoders")
    trained(tmp_path / "6", BEST, "encoders", 1, encoder="vit")
    trained(tmp_path / "7", BEST, None)
    assert list(report().table["run"]) == [
        *("mine ssl=BarlowTwins", "mine ssl=SimSiam lr=0.1", "mine ssl=SimSiam lr=0.01"),
        *("edited in 3", "edited in 4", "encoders encoder=resnet", "encoders encoder=vit", "7"),
    ]


def test_a_seed_that_lost_a_person_is_not_averaged_with_the_others(tmp_path, report):
    trained(tmp_path / "0", BETTER)
    trained(tmp_path / "1", {"a": "1111", "c": "1111"}, seed=1, failed={"b": "collapsed"})
    result = report()
    assert list(result.table["people"]) == [3, 2] and result.says_everywhere("mine in 1: INCOMPLETE")


def test_any_run_or_folder_is_a_baseline_and_the_tests_are_corrected(tmp_path, tmp_path_factory, report):
    both = ("1nn", "window")
    elsewhere = trained(tmp_path_factory.mktemp("elsewhere"), NEAREST, "simsiam", methods=both)
    trained(tmp_path / "mine", BEST, methods=both)
    trained(tmp_path / "other", BETTER, "other", methods=["spc"])
    result = report("--baseline", str(elsewhere))
    assert list(result.table["baseline"].dropna()) == ["1nn (simsiam)", "window (simsiam)", "1nn (simsiam)"]
    p = stats.ttest_rel([4, 3, 4], [1, 0, 2]).pvalue
    row = result.row("window", "mine")
    assert (row.p_uncorrected, row.p) == pytest.approx((p, 3 * p), 1e-4)
    assert "Holm's correction for 3 comparisons" in result.terminal
    for name in ("other", "spc", "spc (other)", str(tmp_path / "other")):
        assert list(report("--baseline", name).table["difference"].dropna()) == pytest.approx([125 / 3] * 2, 1e-4)


def test_two_people_with_the_same_gain_are_no_finding(tmp_path, report):
    make_run(tmp_path / "one", {"1nn": {"a": "000", "b": "010"}, "spc": {"a": "001", "b": "011"}})
    result = report()
    assert np.isnan(result.row("spc", "one").p) and "| +33.3 |" in result.markdown and "no interval" in result.latex


def test_users_choose_names_rows_and_columns(tmp_path, report):
    make_run(tmp_path / "frozen", {"1nn": NEAREST, "spc": BETTER, "ncm": BEST})
    trained(tmp_path / "mine", BEST, methods=["window"])
    names = "{spc: SPC, window (mine): Ours}"
    result = report("--rows", "win*", "spc", "--names", names, "--columns", "method", "t=3", "top5", "difference")
    assert result.markdown.split("\n")[2:6] == [
        r"| method | t=3 | top-5 | Δ \[95%\] |",
        "|---|--:|--:|--:|",
        r"| Ours | **88.9 ± 19.2** | **91.7** | +66.7 \[+30.8, +102.5\] |",
        r"| SPC | 33.3 ± 33.3 | 58.3 | +25.0 \[-37.1, +87.1\] |",
    ]
    assert result.latex.count(r"\textbf") == 2 and r"Ours & \textbf{88.9 $\pm$ 19.2}" in result.latex
    assert "The baseline is 1nn (frozen)" in result.latex and 'best">88.9' in result.html


def test_a_new_name_for_a_classifier_or_a_config_keeps_the_settings_that_follow_it(tmp_path, report):
    for k in (1, 2, 3):
        trained(
            tmp_path / str(k), BEST, settings={"model.classifiers.window.k": k, "model.ssl.lr": k}, methods=["window"]
        )
    table = report("--names={window: SW, mine: Ours, window k=2: Two, mine lr=3: Fast}").table
    assert list(table["method"]) == ["SW k=1", "Two", "SW k=3"]
    assert list(table["run"]) == ["Ours lr=1", "Ours lr=2", "Fast"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--baseline=mine"], "could be '1nn (mine lr=0.1)' or '1nn (mine lr=1)'"),
        (["--rows", "1nn", "spc"], "--rows: no row is called 'spc'"),
        (["--names={mien: Ours}"], "--names: no row is called 'mien'"),
        (["--columns", "t=0"], "--columns: there is no 't=0'"),
    ],
)
def test_a_name_that_is_unknown_or_unclear_is_refused(tmp_path, capsys, options, message):
    trained(tmp_path / "0", BEST)
    trained(tmp_path / "1", BETTER, settings={"model.ssl.lr": 1})
    assert main(["report", str(tmp_path), *options, f"--out={tmp_path / 'out'}"]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def compiled(report_folder, style=""):
    """The pages of a paper with the report's table and figure. It fails if anything sticks out."""
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    body = r"\input{table}\includegraphics[width=.9\linewidth,height=.9\textheight,keepaspectratio]{figure3.pdf}"
    preamble = rf"\documentclass[{style}]{{article}}\usepackage{{booktabs,graphicx}}"
    (report_folder / "paper.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "paper"]
    done = subprocess.run(command, cwd=report_folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and not re.search("Overfull|too large", done.stdout), done.stdout
    return int(re.search(r"paper\.pdf \((\d+) page", done.stdout)[1])


@pytest.mark.slow
@pytest.mark.parametrize("style", ["onecolumn", "twocolumn"])
def test_a_long_wide_table_with_odd_names_compiles_within_its_pages(tmp_path, style):
    make_run(tmp_path / "frozen", {"1nn": NEAREST, r"[*]_$#&%{~^\input{x}<>| crème": BETTER})
    for number in range(20):
        people = dict(list(BEST.items())[: 3 - number % 2])
        methods, name = ("1nn", "spc++", "window", "window+spc"), "a_config_with_a_long_name+reduced"
        trained(tmp_path / str(number), people, name, settings={"model.ssl.lr": number / 7}, methods=methods)
    assert main(["report", str(tmp_path), f"--out={tmp_path / 'out'}"]) == 0
    latex = (tmp_path / "out/table.tex").read_text()
    assert latex.count("continued") >= 1 and latex.count("window+spc &") == 20
    assert compiled(tmp_path / "out", style) >= 2
