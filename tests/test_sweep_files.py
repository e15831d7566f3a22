import math
import statistics

import pytest
import yaml

from pf_lightning.core.errors import InputError
from pf_lightning.experiments.config import instantiate, parse_fit
from pf_lightning.files.shipped import CONFIGS
from pf_lightning.learning.config import split_options
from pf_lightning.sweeps.command import trial_arguments, with_nulls
from pf_lightning.sweeps.definition import read_sweep
from pf_lightning.sweeps.space import grid_points, nested, random_points, read_space

SIZES = {"window": 24, "ablation": 12, "learning_rate": 10}


def agent_arguments(command, parameters):
    """What `wandb agent` puts after `fit`, from wandb's own two functions."""
    from wandb.sdk.launch.sweeps.utils import create_sweep_command, create_sweep_command_args

    macros = create_sweep_command_args({"args": {name: {"value": value} for name, value in parameters.items()}})
    words = create_sweep_command(list(command))
    after = words[words.index("fit") + 1 :]
    return [part for word in after for part in (macros[word[2:-1]] if word.startswith("${") else [word])]


@pytest.mark.parametrize("path", sorted((CONFIGS / "sweeps").glob("*.yaml")), ids=lambda path: path.stem)
def test_shipped_files_serve_an_agent(path, tmp_path, monkeypatch):
    (tmp_path / "mine.yaml").write_text("data: {path: diary.csv}")
    monkeypatch.setenv("PF_CONFIG", str(tmp_path / "mine.yaml"))
    sweep, command = read_sweep(f"sweeps/{path.stem}"), yaml.safe_load(path.read_text())["command"]
    assert len(sweep.points) == SIZES[path.stem]
    for point in sweep.points:
        assert trial_arguments(sweep.words, point, [], tmp_path) == agent_arguments(command, nested(point))

    # The server chooses the order of the parameters.
    for parameters in (nested(sweep.points[0]), dict(reversed(nested(sweep.points[-1]).items()))):
        config = parse_fit(agent_arguments(command, parameters))
        assert config.data.path == "diary.csv"
        assert config.trainer.logger.class_path.endswith("WandbLogger")
        classifiers, ssl = instantiate(config, "model.classifiers"), config.model.ssl
        if path.stem == "window":
            assert [classifiers["window"].alpha, classifiers["window"].k] == [v for _, v in sorted(parameters.items())]
            continue
        assert ssl.class_path == parameters["model.ssl"]
        paper = "paper_simsiam" if "SimSiam" in ssl.class_path else "paper_barlow_twins"
        expected = parse_fit(["--config", paper]).model.ssl.init_args.as_dict()
        assert ssl.init_args.as_dict() == expected | {"lr": parameters.get("model.ssl.lr", expected["lr"])}
        if path.stem == "ablation":
            assert config.model.sampler.class_path == parameters["model.sampler"]
            assert list(classifiers) == list(parameters["model.classifiers"])


@pytest.mark.parametrize("macro", [["${args}"], ["${args_no_equals}"], ["--config", "${args_json_file}"]])
def test_nested_parameters_and_null_beat_a_stacked_config(macro, tmp_path):
    space = read_space({"model": {"parameters": {"train_from": {"value": None}, "batch_size": {"values": [7]}}}})
    overrides = split_options(["--config", "reduced", "--data.path", "mine.csv"])
    words = ["--data.base", "${envvar:PF_NOT_SET}", *macro, "--data.path=theirs.csv"]
    config = parse_fit(trial_arguments(words, next(grid_points(space)), overrides, tmp_path))
    assert (config.model.train_from, config.model.batch_size, config.model.refresh_every) == (None, 7, 10)
    assert (config.data.path, config.data.base) == ("mine.csv", None)


def test_an_agents_none_is_null_and_other_text_is_kept():
    arguments = agent_arguments(["fit", "${args}"], {"model.train_from": None, "data.path": "None of these.csv"})
    assert with_nulls(arguments) == ["--model.train_from=null", "--data.path=None of these.csv"]


@pytest.mark.parametrize(
    ("settings", "median", "kind"),
    [
        ({"min": 1, "max": 9}, 5, int),
        ({"min": 1.0, "max": 9}, 5, float),
        ({"distribution": "log_uniform_values", "min": "1e-5", "max": "1e-1"}, 1e-3, float),
        ({"distribution": "log_uniform", "min": 0, "max": 2}, math.e, float),
        ({"distribution": "inv_log_uniform", "min": 0, "max": 2}, 1 / math.e, float),
        ({"distribution": "inv_log_uniform_values", "min": 1, "max": 9}, 3, float),
        ({"distribution": "q_log_uniform_values", "min": 8, "max": 128, "q": 8}, 32, int),
        ({"distribution": "q_uniform", "min": 0, "max": 0.6, "q": 0.1}, 0.3, float),
        ({"distribution": "normal", "mu": 4, "sigma": 0.5}, 4, float),
        ({"distribution": "log_normal", "mu": 1}, math.e, float),
        ({"distribution": "beta", "a": 2, "b": 1}, 0.5**0.5, float),
        ({"values": [1, 2, 3], "probabilities": [0.1, 0.1, 0.8]}, 3, int),
    ],
)
def test_distributions(settings, median, kind):
    space = read_space({"x": settings})
    draws = [point["x",] for point in random_points(space, 2000)]
    assert statistics.median(draws) == pytest.approx(median, rel=0.2)
    assert {type(draw) for draw in draws} == {kind} and len(set(draws)) > 2
    assert [point["x",] for point in random_points(space, 5)] == draws[:5]


def test_a_grid_lists_whole_ranges():
    space = read_space({"k": {"min": 2, "max": 3}, "a": {"distribution": "q_uniform", "min": 0, "max": 0.3, "q": 0.3}})
    assert [list(point.values()) for point in grid_points(space)] == [[2, 0], [2, 0.3], [3, 0], [3, 0.3]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": "bayes"}, "'bayes' cannot run without a server"),
        ({"method": "random"}, "`count`"),
        ({"run_cap": 0}, "at least 1"),
        ({"command": None}, "`command` must run fit"),
        ({"command": ["fit", "${args_no_hyphens}"]}, "`command` must run fit"),
        ({"metric": {"name": "accuracy/final"}}, "`goal`"),
        ({"parameters": {}}, "at least one option"),
        ({"parameters": {"x": [1, 2]}}, "parameter x: give `value`"),
        ({"parameters": {"x": {"vals": [1]}}}, "unknown setting vals"),
        ({"parameters": {"x": {"values": []}}}, "not empty"),
        ({"parameters": {"x": {"min": 0.5}}}, "needs 'max'"),
        ({"parameters": {"x": {"min": 0.1, "max": 0.5}}}, "continuous range"),
        ({"parameters": {"x": {"min": 2, "max": 1}}}, "above `max`"),
        ({"parameters": {"x": {"distribution": "zipf"}}}, "unknown distribution"),
        ({"parameters": {"x": {"distribution": "log_uniform_values", "min": 0, "max": 1}}}, "above 0"),
    ],
)
def test_bad_files_are_refused_by_name(change, message, tmp_path):
    good = {"method": "grid", "parameters": {"x": {"value": 1}}, "command": ["fit", "${args}"]}
    (tmp_path / "bad.yaml").write_text(yaml.safe_dump(good | change))
    with pytest.raises(InputError, match=rf"bad\.yaml: .*{message}"):
        read_sweep(tmp_path / "bad.yaml")
