import random
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from fitting import LATE, SSL, fit, quiet_trainer, read, rows_of, summary, write
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger

from pf_lightning import InputError, PatternDataModule, PersonalFoodModule, classifiers
from pf_lightning.classifiers import SlidingWindow
from pf_lightning.data.feedback import Feedback
from pf_lightning.encoders import TimmEncoder
from pf_lightning.simulation.plates import write_plates_diary
from pf_lightning.ssl import BarlowTwins, SimSiam, SupCon

ANSWERS = ["person", "step", "prediction"]


@pytest.fixture(scope="module")
def reference(tiny_weights, plates, tmp_path_factory):
    out = tmp_path_factory.mktemp("reference")
    fit(tiny_weights, plates, out, *SSL)
    return out


@pytest.fixture(scope="module")
def meals(tmp_path_factory):
    return write_plates_diary(tmp_path_factory.mktemp("meals"), people=2, records=14, foods_a_plate=3)


def paper_module(encoder):
    rules = {"window": SlidingWindow(0.5, start=6)}
    return PersonalFoodModule(encoder, rules, BarlowTwins(lr=1.0, width=32), batch_size=4)


def test_the_same_seed_gives_the_same_file(tiny_weights, plates, reference, tmp_path):
    fit(tiny_weights, plates, tmp_path / "same", *SSL, "--data.num_workers", 3)
    for name in ("predictions.csv", "diagnostics.csv"):
        assert (tmp_path / "same" / name).read_bytes() == (reference / name).read_bytes()
    other = fit(tiny_weights, plates, tmp_path / "other", *SSL, "--seed_everything", 1)
    assert not other.equals(read(reference / "predictions.csv"))


def test_a_person_does_not_depend_on_who_else_is_there(tiny_weights, plates, reference, tmp_path):
    rows = rows_of(plates)
    alone = fit(tiny_weights, write(rows[rows.person == "synthetic3"], tmp_path / "one.csv"), tmp_path / "out", *SSL)
    assert alone[ANSWERS].values.tolist() == read(reference / "predictions.csv")[ANSWERS][40:].values.tolist()
    assert list(read(tmp_path / "out/diagnostics.csv").loss) == list(read(reference / "diagnostics.csv").loss[38:])


def test_processes_give_the_same_file(tiny_weights, plates, tmp_path):
    for processes in (1, 2):
        fit(tiny_weights, plates, tmp_path / str(processes), *SSL, *LATE, "--processes", processes, "--threads", 1)
    for name in ("predictions.csv", "diagnostics.csv"):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes()


def test_a_plain_trainer_gives_the_commands_predictions(tiny_encoder, plates, reference, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module, data, answers = paper_module(tiny_encoder), PatternDataModule(str(plates)), []
    for person in data.diary.patterns:
        Trainer(devices=1).fit(module, data.for_person(person))
        answers += [outcome.prediction or "" for outcome in module.outcomes]
    assert answers == list(read(reference / "predictions.csv").prediction)
    hits = read(reference / "predictions.csv").hit[40:].astype(int)
    assert float(module.accuracy["window"].compute()) == pytest.approx(hits.mean())


def every_classifier():
    kinds = [getattr(classifiers, name) for name in classifiers.__all__]
    return {k.__name__: k() for k in kinds if issubclass(k, classifiers.Classifier) and k is not classifiers.Classifier}


@settings(max_examples=6)
@given(
    step=st.integers(1, 14),
    seed=st.integers(0, 1000),
    method=st.sampled_from([SimSiam, BarlowTwins, SupCon]),
    several_foods=st.booleans(),
    delay=st.sampled_from([0, 1, 4]),
    share=st.sampled_from([1, 0.6]),
    noise=st.sampled_from([0, 0.5]),
)
@example(step=9, seed=0, method=SimSiam, several_foods=True, delay=0, share=1, noise=0)
@example(step=12, seed=0, method=SupCon, several_foods=False, delay=3, share=0.6, noise=0.5)
def test_no_classifier_looks_ahead(
    tiny_weights, plates, meals, plates_base, step, seed, method, several_foods, delay, share, noise
):
    """Up to `step`, no answer changes with a later photo, or with a label that is not yet due or is withheld."""
    feedback = {"label_delay": delay, "label_share": share, "label_noise": noise}
    rows, chance = rows_of(meals if several_foods else plates), random.Random(seed)
    mine = rows[(rows.person == "synthetic1") & (rows.step <= 14)]
    images = [mine.image[mine.step == step].iloc[0], *chance.sample(sorted(set(rows.image) - set(mine.image)), 14)]
    future = [
        {"person": "synthetic1", "step": at, "image": images[at - step], "label": food}
        for at in range(step, 15)
        for food in chance.sample(["new", "newer", "peas", "tofu"], chance.choice([1, 4]) if several_foods else 1)
    ]
    pattern = PatternDataModule(str(plates), people="synthetic1").pattern
    withheld = [at for at, foods in enumerate(Feedback(**feedback).given(pattern, 0, str), 1) if not foods]
    past = mine[mine.step < step]
    past = past.assign(label=past.label.mask((past.step >= step - delay) | past.step.isin(withheld), "secret"))
    changed = pd.concat([past.drop_duplicates(), pd.DataFrame(future)])
    rules = every_classifier() | {"window": SlidingWindow(0.5, 2, start=1)}
    module = PersonalFoodModule(TimmEncoder(weights=str(tiny_weights)), rules, method(0.05, width=32), batch_size=4)
    answers = []
    with tempfile.TemporaryDirectory() as folder:
        for diary in (mine, changed):
            path = write(diary, Path(folder, "diary.csv"))
            quiet_trainer().fit(module, PatternDataModule(str(path), base=str(plates_base), **feedback))
            answers.append([(o.method, o.meal, o.probability) for o in module.outcomes if o.step <= step])
    assert len(answers[0]) == step * len(rules)
    assert answers[0] == answers[1]


@pytest.mark.parametrize(
    "options", [{"max_epochs": 3}, {"min_epochs": 2}, {"min_steps": 50}, {"callbacks": [Callback()]}]
)
def test_settings_that_are_corrected(tiny_encoder, plates, options):
    module = PersonalFoodModule(tiny_encoder)
    quiet_trainer(**options).fit(module, PatternDataModule(str(plates), people="synthetic1"))
    assert [outcome.step for outcome in module.outcomes] == list(range(1, 21)) and len(module.memory) == 20


@pytest.mark.parametrize(
    "options",
    [{"precision": "bf16-true"}, {"overfit_batches": 2}, {"max_steps": 5}, {"max_time": "00:00:01:00"}],
)
def test_settings_that_are_refused(tiny_encoder, plates, options):
    with pytest.raises(InputError, match=f"trainer.{next(iter(options))}"):
        quiet_trainer(**options).fit(
            PersonalFoodModule(tiny_encoder), PatternDataModule(str(plates), people="synthetic1")
        )


def test_a_trainer_runs_one_person_once(tiny_encoder, plates):
    module, data, trainer = PersonalFoodModule(tiny_encoder), PatternDataModule(str(plates)), quiet_trainer()
    with pytest.raises(InputError, match="3 people"):
        quiet_trainer().fit(module, data)
    trainer.fit(module, data.for_person("synthetic1"))
    with pytest.raises(InputError, match="already run"):
        trainer.fit(module, data.for_person("synthetic2"))


def test_every_step_is_logged_and_lightnings_own_checkpoints_resume(tiny_encoder, plates, tmp_path):
    data, whole, logger = (
        PatternDataModule(str(plates), people="synthetic1"),
        paper_module(tiny_encoder),
        CSVLogger(tmp_path),
    )
    saver = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=7, save_top_k=-1)
    quiet_trainer(logger=logger, callbacks=[saver], enable_checkpointing=True).fit(whole, data)
    logged = read(Path(logger.log_dir, "metrics.csv"))
    assert list(logged.step.astype(int)) == list(range(1, 21))
    assert {"accuracy/window", "ssl/loss", "ssl/spread", "ssl/drift"} <= set(logged)
    resumed = paper_module(tiny_encoder)
    quiet_trainer().fit(resumed, data, ckpt_path=tmp_path / "step=7.ckpt")
    assert (resumed.outcomes, resumed.diagnostics) == (whole.outcomes, whole.diagnostics)
    with pytest.raises(InputError, match="another run: the diary"):
        quiet_trainer().fit(
            resumed, PatternDataModule(str(plates), people="synthetic2"), ckpt_path=tmp_path / "step=7.ckpt"
        )


def test_a_checkpoint_from_the_middle_of_a_step_is_refused(tiny_encoder, plates, tmp_path):
    class Eager(Callback):
        def on_after_backward(self, trainer, pl_module):
            trainer.save_checkpoint(tmp_path / "middle.ckpt")

    data = PatternDataModule(str(plates), people="synthetic1", max_records=3)
    quiet_trainer(callbacks=[Eager()]).fit(paper_module(tiny_encoder), data)
    with pytest.raises(InputError, match="middle of a step"):
        quiet_trainer().fit(paper_module(tiny_encoder), data, ckpt_path=tmp_path / "middle.ckpt")


def test_a_repeated_photo_cannot_find_itself(tiny_weights, plates, tmp_path):
    rows = rows_of(plates)[:5].copy()
    (tmp_path / "copy.png").write_bytes(Path(rows.image[0]).read_bytes())
    rows.loc[4, ["image", "label"]] = [str(tmp_path / "copy.png"), rows.label[0]]
    last = fit(tiny_weights, write(rows, tmp_path / "diary.csv"), tmp_path / "out").iloc[-1]
    assert (last.prediction, last.f1, last.repeated_photo) == ("", "", "1")
    assert summary(tmp_path / "out")["diary"]["repeated_photos"] == 1
