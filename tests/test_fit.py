import shutil
from pathlib import Path

import pytest
import torch
import yaml
from fitting import SSL, fit, fit_arguments, read, rows_of, summary, write
from PIL import Image

from pf_lightning.cli import main
from pf_lightning.encoders import TimmEncoder
from pf_lightning.experiments.config import parse_fit
from pf_lightning.experiments.results import load_run
from pf_lightning.files.folders import claim
from pf_lightning.ssl import SimSiam

FIXTURES = Path(__file__).parent / "fixtures"


def test_a_run_writes_its_files_and_prints_its_figures(tiny_weights, plates, tmp_path, capsys):
    rows = fit(tiny_weights, plates, tmp_path, "--config", "configs/nearest.yaml")
    assert rows[["person", "step", "label"]].equals(read(plates)[["person", "step", "label"]])
    hits = (rows.label == rows.prediction).groupby(rows.person).mean()
    ceiling = 1 - rows.groupby("person").label.nunique().mean() / 20
    figures = summary(tmp_path)
    assert list(figures["methods"]["1nn"]["accuracy"]) == ["5", "10", "15", "20"]
    expected = {"mean": hits.mean(), "std": hits.std(), "ceiling": ceiling, "people": 3}
    assert figures["methods"]["1nn"]["accuracy"]["20"] == pytest.approx(expected)
    assert figures["seed"] == 0 and figures["versions"]["torch"] in torch.__version__
    assert figures["precision"] in ("bf16", "fp32") and figures["device"] in ("cpu", "cuda")
    printed = capsys.readouterr().out
    assert f"{100 * hits.mean():.1f} ± {100 * hits.std():.1f}" in printed and f"{100 * ceiling:.1f}" in printed
    assert Image.open(tmp_path / "accuracy.png").width > 400


def test_the_saved_config_starts_an_equal_run_in_a_new_folder(tiny_weights, plates, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = fit(
        tiny_weights, plates, tmp_path / "first", *SSL, "--data.people", "[synthetic2]", "--data.max_records", 8
    )
    for _ in range(2):
        assert main(["fit", "--config", "first/config.yaml"]) == 0
    assert [read(run / "predictions.csv").equals(first) for run in Path("runs").iterdir()] == [True, True]


def test_print_config_stacks_configs_and_options(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(
            ["fit", "--config", "paper_simsiam", "--config=reduced", "--model.classifiers.window.k=3", "--print_config"]
        )
    model = yaml.safe_load(capsys.readouterr().out)["model"]
    assert (model["train_from"], model["ssl"]["init_args"]["lr"]) == ("last", 1e-3)
    assert model["classifiers"]["window"]["init_args"]["k"] == 3


def test_another_encoder_class_keeps_its_own_defaults():
    assert "siglip" in parse_fit(["--model.encoder", "SiglipEncoder"]).model.encoder.init_args.name
    assert parse_fit(["--model.encoder.crop", "0.5"]).model.encoder.init_args.name == "timm/resnet50.a1_in1k"


def test_people_with_fewer_records_leave_the_later_columns(tiny_weights, plates, tmp_path):
    fit(tiny_weights, write(rows_of(plates)[:51], tmp_path / "diary.csv"), tmp_path / "out")
    assert [at["people"] for at in summary(tmp_path / "out")["methods"]["1nn"]["accuracy"].values()] == [3, 3, 2, 2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--model.refresh_evry", "3"], "refresh_evry"),
        (["--model.refresh_every", "0"], "refresh_every"),
        (["--model.average_views", "true"], "needs some --model.stored_views"),
        (["--model.train_from", "added", "--save_encoders", "true"], "own weights do not change"),
        (["--config", "nearst"], "nearst: no such config"),
        (["--config", "frozen_baselines"], "--data.base"),
        (["--data.people", "[nobody]"], "nobody"),
        (["--model.encoder.weights", "null", "--model.encoder.name", "resnot50"], "resnot50"),
        (["--model.encoder.weights", "missing.pth"], "missing.pth"),
        (["--model.ssl", "SimSiam", "--model.train_from", "layer9"], "no layer 'layer9'"),
        (["--trainer.devices", "2", "--trainer.accelerator", "cpu"], "cannot be split"),
        (["--trainer.accumulate_grad_batches", "2"], "one step a photo"),
        (["--trainer.accelerator", "abacus"], "abacus"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_no_folder(tiny_weights, plates, tmp_path, capsys, options, cause):
    assert main([*fit_arguments(tiny_weights, plates, tmp_path / "out"), *options]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "out").exists()


def test_earlier_results_and_other_files_are_never_overwritten(tiny_weights, plates, tmp_path, capsys):
    fit(tiny_weights, plates, tmp_path / "out")
    assert main(fit_arguments(tiny_weights, plates, tmp_path / "out")) == 2
    assert main(fit_arguments(tiny_weights, plates, tmp_path, "--resume")) == 2
    errors = capsys.readouterr().err
    assert "already holds a run" in errors and "holds no run" in errors


def test_labels_and_people_stay_text(tiny_weights, plates, tmp_path):
    labels = ["007", "NA", "None", "=1+1", "麻婆豆腐", "[red]x", "@a", 'a,"b"\nc', "Crème_Brûlée", "crème brûlée"]
    diary = write(rows_of(plates)[:10].assign(label=labels, person="../01"), tmp_path / "diary.csv")
    written = fit(tiny_weights, diary, tmp_path / "out")
    assert written.label[3] == "'=1+1"
    rows = load_run(tmp_path / "out").predictions
    assert list(rows.label) == labels and set(rows.person) == {"../01"}
    assert list(rows.first_time) == [1] * 9 + [0]


@pytest.mark.parametrize("ssl", [[], SSL, [*SSL, "--model.sampler", "DualInstance"]], ids=["frozen", "rs+dil", "dil"])
def test_one_photo_one_food_and_all_different_foods(tiny_weights, plates, tmp_path, ssl):
    rows = rows_of(plates)
    rows.loc[20:39, "label"], rows.loc[40:, "label"] = "toast", [f"food {i}" for i in range(20)]
    result = fit(tiny_weights, write(rows.drop(range(1, 20)), tmp_path / "diary.csv"), tmp_path / "out", *ssl)
    assert result.hit.astype(int).groupby(result.person).sum().tolist() == [0, 19, 0]


def test_baselines_use_the_diarys_spelling_and_aliases(tiny_weights, plates, plates_base, tmp_path):
    rows = rows_of(plates)
    rows["label"] = rows.label.replace({"peas": "PEAS", "tofu": "bean curd"})
    (tmp_path / "aliases.csv").write_text("name,label\nTofu,bean curd\n")
    options = ["--config", "frozen_baselines", "--data.base", plates_base, "--data.aliases", tmp_path / "aliases.csv"]
    result = fit(tiny_weights, write(rows, tmp_path / "diary.csv"), tmp_path / "out", *options)
    methods = summary(tmp_path / "out")["methods"]
    assert list(methods) == ["cnn", "svmil", "1nn", "spc", "spc++", "window", "window+spc", "ncm", "frequent"]
    assert [name for name in methods if methods[name]["candidates"] == "known"] == ["cnn", "spc", "spc++", "window+spc"]
    assert methods["cnn"]["labels_matched"] == rows.label.nunique()
    assert set(result.prediction) <= {"", *rows.label}
    assert ((result.label == result.prediction) == (result.hit == "1")).all()


def test_leaks_from_the_base_set_or_tuning_diary_are_refused(tiny_weights, plates, plates_base, tmp_path, capsys):
    base = shutil.copytree(plates_base, tmp_path / "base")
    shutil.copy(rows_of(plates).image[7], base / "peas" / "other name.png")
    renamed = write(rows_of(plates)[23:40].assign(person="someone else"), tmp_path / "tuning.csv")
    for option, path, cause in [
        ("--data.base", base, "row 9: the base set has this photo"),
        ("--data.tuning", plates, "cannot be tuned on the diary being scored"),
        ("--data.tuning", renamed, "someone else is synthetic2"),
    ]:
        assert main(fit_arguments(tiny_weights, plates, tmp_path / "out", option, path)) == 2
        assert cause in capsys.readouterr().err


class Breaking(SimSiam):
    """Goes wrong at the tenth update of the first person to use it."""

    fault = None

    def build(self, encoder):
        super().build(encoder)
        self.mine, Breaking.fault, self.steps = Breaking.fault, None, 0

    def loss(self, encoder, first, second):
        self.steps += 1
        return super().loss(encoder, first, second) * (torch.nan if (self.mine, self.steps) == ("nan", 10) else 1)

    def after_step(self, encoder):
        if (self.mine, self.steps) == ("collapse", 10):
            encoder.encoder.network.bn1.weight.zero_()


@pytest.mark.parametrize(
    ("fault", "message"), [("nan", "loss is nan at step 11"), ("collapse", "collapsed at step 11")]
)
def test_broken_training_stops_that_person_openly(tiny_weights, plates, tmp_path, capsys, fault, message):
    Breaking.fault = fault
    options = ["--model.ssl", f"{__name__}.Breaking", "--model.ssl.width", 32, "--model.batch_size", 4]
    assert main(fit_arguments(tiny_weights, plates, tmp_path, *options)) == 1
    printed = capsys.readouterr()
    assert message in printed.err and "INCOMPLETE: 1 of 3 people" in printed.out
    assert message in summary(tmp_path)["failed"]["synthetic1"]
    assert set(read(tmp_path / "predictions.csv").person) == {"synthetic2", "synthetic3"}


def test_an_adapted_encoder_is_saved_and_opens(tiny_weights, tiny_encoder, plates, tmp_path):
    fit(
        tiny_weights,
        plates,
        tmp_path,
        *SSL,
        "--save_encoders",
        "true",
        "--model.train_from",
        "layer4",
        "--data.max_records",
        4,
    )
    adapted = TimmEncoder(weights=str(tmp_path / "people/0001.encoder.safetensors")).network
    assert torch.equal(adapted.bn1.weight, tiny_encoder.network.bn1.weight)
    assert not torch.equal(adapted.layer4[0].conv1.weight, tiny_encoder.network.layer4[0].conv1.weight)


def test_table1_keeps_out_of_a_folder_in_use(tmp_path, capsys):
    with claim(tmp_path, "table1", None):
        assert main(["table1", f"--data={tmp_path}", f"--out={tmp_path}"]) == 2
    assert "is in use by another table1" in capsys.readouterr().err


def test_table1_runs_every_row_and_skips_finished_ones(tiny_weights, plates, plates_base, tmp_path):
    rows = rows_of(plates)
    write(rows[:40], tmp_path / "patterns.csv")
    write(rows[40:], tmp_path / "tuning.csv")
    shutil.copytree(plates_base, tmp_path / "base")
    window = "{class_path: SlidingWindow, init_args: {k: 2}}"  # It has the name of one of the table's own rules.
    (tmp_path / "mine.yaml").write_text(f"model: {{classifiers: {{mine: NearestClassMean, window: {window}}}}}")
    options = ["--data", tmp_path, "--out", tmp_path / "out", "--encoder", tiny_weights, "--setting", "reduced"]
    command = list(
        map(str, ["table1", *options, "--people", 1, "--rows+", tmp_path / "mine.yaml", "--", "--data.max_records", 4])
    )
    assert main(command) == 0
    table = (tmp_path / "out/report/table.md").read_text()
    for method in ("simsiam", "barlow_twins"):
        for sampling in ("rs", "dil", "rs+dil"):
            assert {f"{method} {sampling} {rule}" for rule in ("spc++", "window", "window+spc")} <= set(
                summary(tmp_path / "out" / f"{method}-{sampling}-first1")["methods"]
            )
    assert "last block only, re-embedding every 10" in table and "mine" in table and "| window k=2 |" in table
    written = {path: path.stat().st_mtime_ns for path in (tmp_path / "out").glob("*/predictions.csv")}
    assert main(command) == 0
    assert len(written) == 9 and written == {path: path.stat().st_mtime_ns for path in written}
