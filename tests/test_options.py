"""One parser under every command and under Personalizer."""

import ast
import re
import shutil
from pathlib import Path

import pytest
import yaml
from fitting import fit, fit_arguments, rows_of, write
from personalizer_parts import made_up, own, write_config

import pf_lightning
from pf_lightning import InputError, Personalizer
from pf_lightning.classifiers import MostFrequent
from pf_lightning.classifiers.personal.scoring import SHIPPED
from pf_lightning.cli import main
from pf_lightning.experiments.config import parse_fit
from pf_lightning.learning.parser import MODEL_SETTINGS

BARLOW = "--config=paper_barlow_twins"


@pytest.mark.parametrize(
    ("arguments", "rate", "decay"),
    [
        ([BARLOW, "--model.ssl", "SimSiam"], 1e-3, 1e-4),
        ([BARLOW, {"model": {"ssl": {"class_path": "pf_lightning.ssl.SimSiam"}}}], 1e-3, 1e-4),
        ([BARLOW, "--model.ssl={class_path: SimSiam, init_args: {lr: 0.5}}"], 0.5, 1e-4),
        ([BARLOW, "--model", "{ssl: SimSiam}"], 1e-3, 1e-4),
        ([BARLOW, "--model.ssl.lr=0.5", "--model.ssl=SimSiam"], 0.5, 1e-4),
        (["--config=paper_tuned", "--model.ssl=BarlowTwins"], 0.3, 1e-6),
        (["--config=paper_tuned", "--config=paper_simsiam", "--model.ssl=BarlowTwins"], 1e-5, 1e-6),
    ],
)
def test_a_new_class_starts_from_its_own_defaults(arguments, rate, decay):
    settings = parse_fit(arguments).model.ssl.init_args
    assert (settings.lr, settings.weight_decay) == (rate, decay)


def test_that_holds_for_encoders_and_classifiers_too():
    model = parse_fit(
        ["--config=personal_resnet50", "--model.encoder.precision=fp32", "--model.encoder=SiglipEncoder"]
    ).model
    assert "siglip" in model.encoder.init_args.name and model.encoder.init_args.precision == "fp32"
    rules = {"model.classifiers": {"a": own("SlidingWindow", k=2, base=own("SPC", weight=0.5))}}
    window = parse_fit([rules, "--model.classifiers.a.base=SPCPlusPlus"]).model.classifiers["a"].init_args
    assert (window.k, window.base.init_args.weight) == (2, 0.95)


def test_every_command_takes_a_runs_config(tiny_weights, plates, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    diary = write(rows_of(plates).rename(columns={"image": "file"}), tmp_path / "diary.csv")
    fit(
        tiny_weights,
        diary,
        tmp_path / "run",
        "--data.columns={image: file}",
        "--data.people=*2",
        "--data.max_records=3",
    )
    config = yaml.safe_load(Path("run/config.yaml").read_text()) | {"out": "run", "resume": True}
    Path("whole.yaml").write_text(yaml.safe_dump(config))
    assert main(["check", "--config", "whole.yaml"]) == 0
    assert "people: 1\nrecords: 3" in capsys.readouterr().out
    assert main(["learn", "me.pf", "--config", "whole.yaml", "--model.classifiers={svm: SVMIL}"]) == 0
    assert "3 records under svm" in capsys.readouterr().out
    assert main(["learn", "me.pf", "--config", "whole.yaml", "--model.classifiers={svm: SVMIL}"]) == 0
    adjusted = ["--model.encoder.weights", str(tiny_weights), "--model.classifiers.svm.lr", "0.5"]
    assert main(["learn", "me.pf", str(plates), "--data.people=synthetic2", *adjusted]) == 0
    assert b'"lr\\":0.5' in Path("me.pf").read_bytes()
    assert main(["predict", "me.pf", rows_of(plates).image[0], "--config=whole.yaml"]) == 0
    assert main(["calibrate", str(diary), "--config=whole.yaml", "--out=weights.json"]) == 2
    assert "too little to calibrate on" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"data": {"vocab": "foods.txt"}}, r"no setting data\.vocab\. Is it data\.vocabulary"),
        ("vfn_personal", "no setting people"),
    ],
)
def test_a_config_that_is_mistyped_or_for_another_command_is_refused(config, message):
    with pytest.raises(InputError, match=message):
        Personalizer(config)


@pytest.mark.parametrize("words", [["--model.sll", "1"], ["--model={sll: 1}"], ["--config=mine.yaml"]])
def test_a_command_that_passes_over_the_model_still_refuses_a_mistyped_name(
    words, plates, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    Path("mine.yaml").write_text("model: {sll: 1}")
    assert main(["check", str(plates), *words]) == 2
    assert "no setting model.sll. Is it model.ssl?" in capsys.readouterr().err
    assert main(["check", str(plates), BARLOW, "--model.ssl.lr=0.1", "--model.batch_size=8"]) == 0


def test_the_settings_passed_over_are_those_of_the_model():
    assert set(MODEL_SETTINGS) == set(parse_fit([]).model.as_dict())


def test_a_text_setting_is_not_a_path(tiny_weights, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = write_config(tmp_path, {"personal": own("Personal")}, tiny_weights)
    first = Personalizer(config)
    Path("fp32").write_text("a file that is named like a setting")
    assert Personalizer(config).embedder is first.embedder


def test_times_may_be_given_by_position(tiny_weights):
    me = Personalizer("nearest", weights=tiny_weights)
    assert me.learn(made_up(me, 0), "dal", "2024-01-31 12:30").eaten_at.hour == 12
    assert me.predict(made_up(me, 0), 5, "2024-02-01 12:30")[0].label == "dal"


def test_classifier_weights_at_home_are_part_of_a_run(tiny_weights, plates, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copy(SHIPPED / "resnet50.json", tmp_path / "w.json")
    options = [
        "--config=personal_resnet50",
        "--data.max_records=2",
        "--resume",
        "--model.classifiers.personal_resnet50.weights",
    ]
    fit(tiny_weights, plates, tmp_path / "run", *options, "~/w.json")
    fit(tiny_weights, plates, tmp_path / "run", *options, SHIPPED / "resnet50.json")
    shutil.copy(SHIPPED / "dinov2.json", tmp_path / "w.json")
    assert main(fit_arguments(tiny_weights, plates, tmp_path / "run", *options, "~/w.json")) == 2
    assert "personal_resnet50.weights was" in capsys.readouterr().err


def test_a_sweeps_file_may_follow_its_options(tiny_weights, plates, tmp_path):
    options = ["--data.path", plates, "--model.encoder.weights", tiny_weights, "--data.max_records", 2, "--count", 1]
    assert main(["sweep", *map(str, options), "--trainer.logger", "false", "sweeps/window", f"--out={tmp_path}"]) == 0


def test_library_errors_name_no_flags():
    package = Path(pf_lightning.__file__).parent
    sources = [path for path in package.rglob("*.py") if path.parent.name not in ("cli", "sweeps")]
    raised = [node for path in sources for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Raise)]
    assert len(raised) > 100
    assert not [text for text in map(ast.unparse, raised) if re.search(r"--[a-z]", text)]


def test_configs_are_read_as_they_are_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sub").mkdir()
    Path("sub/model.yaml").write_text(
        "classifiers: {spc: &s {class_path: SPC, init_args: {weight: 0.5}}, w: {class_path: SlidingWindow, "
        "init_args: {base: *s}}}"
    )
    Path("sub/mine.yaml").write_text("model: model.yaml\ndata: {people: ['1e3', '007', 'null']}")
    config = parse_fit(["--config=sub/mine.yaml", "--model.classifiers.spc=NearestNeighbour"])
    assert config.data.people == ["1e3", "007", "null"]
    assert config.model.classifiers["w"].init_args.base.init_args.weight == 0.5


def test_a_folder_neither_hides_a_shipped_config_nor_imports_code(plates, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in {"nearest": "data: {max_records: 3}", "theirs": "config: inner.yaml"}.items():
        Path(name).mkdir()
        Path(name, "config.yaml").write_text(text)
    assert parse_fit(["--config=nearest"]).data.max_records is None
    assert main(["calibrate", str(plates), "--config=theirs", "--out=w.json"]) == 2
    assert "if you trust it" in capsys.readouterr().err
    with pytest.raises(InputError, match="no setting config"):
        Personalizer("theirs")


class Open(MostFrequent):
    def __init__(self, **settings):
        super().__init__()


def test_keyword_arguments_of_any_name_are_part_of_a_run(tiny_weights, plates, tmp_path):
    options = ["--data.max_records=2", "--resume"]
    for sign, status in ((1, 0), (1, 0), (-1, 2)):
        rules = f"--model.classifiers={{a: {{class_path: test_options.Open, dict_kwargs: {{sign: {sign}}}}}}}"
        assert main(fit_arguments(tiny_weights, plates, tmp_path, *options, rules)) == status
