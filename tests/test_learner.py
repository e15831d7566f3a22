import pytest
import torch
from fitting import fit, rows_of, summary, write
from reading import read_diary

from pf_lightning import PatternDataModule
from pf_lightning.classifiers import SPC, SVMIL, MostFrequent, NearestNeighbour
from pf_lightning.data import sources
from pf_lightning.data.sources import Prior
from pf_lightning.encoders import Embedder
from pf_lightning.experiments import workers
from pf_lightning.experiments.config import parse_fit
from pf_lightning.experiments.person import PersonRunner, Task
from pf_lightning.learning import method
from pf_lightning.learning.method import Method, PreparedMethod
from pf_lightning.learning.streams import Stream
from pf_lightning.ssl import BarlowTwins


def prepare(encoder, **settings):
    rules = {"1nn": NearestNeighbour(), "svmil": SVMIL()}
    return PreparedMethod(Method(encoder, rules, batch_size=4, **settings), Embedder(encoder), Prior())


@pytest.mark.parametrize("ssl", [None, BarlowTwins(1.0, width=16)], ids=["frozen", "moving"])
def test_foods_are_told_then_later_or_never(tiny_encoder, plates, ssl):
    prepared = prepare(tiny_encoder, ssl=ssl)
    stream, learner = Stream.of(read_diary(plates).patterns["synthetic1"][:5], prepared.embedder), prepared.learner()
    shown = [learner.show(record.photo, row) for record, row in zip(stream.records, stream.features, strict=True)]
    assert learner.answer(shown[4].query)["1nn"].best is None
    for position, foods in ((3, ["dal"]), (0, ["rice", "egg"]), (2, [])):
        learner.tell(shown[position], foods)
    assert (learner.shown, learner.told, learner.memory.labels) == (5, 3, ["dal", "rice", "egg"])
    expected = learner.adapter.embed([3, 0, 0]) if ssl else stream.features[[3, 0, 0], 0]
    assert torch.equal(learner.memory.features, expected)
    assert len(learner.diagnostics) == bool(ssl) and len(learner.classifiers["svmil"].planes) == 3
    assert not len(prepared.classifiers["svmil"].planes)


def test_a_stream_scores_a_repeated_photo_as_fit_does(tiny_weights, tiny_encoder, plates, tmp_path):
    rows = rows_of(plates)[:12].copy()
    rows.loc[5, ["image", "label"]] = [rows.image[1], "something else"]
    diary, prepared = write(rows, tmp_path / "diary.csv"), prepare(tiny_encoder)
    fitted = fit(tiny_weights, diary, tmp_path / "run", "--model.classifiers={1nn: NearestNeighbour, svmil: SVMIL}")
    outcomes = Stream.of(PatternDataModule(str(diary)).pattern, prepared.embedder).outcomes(prepared.classifiers)
    assert [outcome.prediction or "" for outcome in outcomes] == list(fitted.prediction)


class Knowing(MostFrequent):
    known = frozenset({"rice"})


class Fixed(SPC):
    def __init__(self):
        super().__init__()


def test_plug_ins_may_have_any_attribute_and_their_own_init(tiny_weights, plates, plates_base, tmp_path):
    diary, tuning = write(rows_of(plates)[:10], tmp_path / "diary.csv"), write(rows_of(plates)[20:], tmp_path / "t.csv")
    rules = "--model.classifiers={knowing: test_learner.Knowing, fixed: test_learner.Fixed}"
    fit(tiny_weights, diary, tmp_path / "run", rules, "--data.base", plates_base, "--data.tuning", tuning)
    methods = summary(tmp_path / "run")["methods"]
    assert methods["knowing"]["labels_matched"] is None and "weight" in methods["fixed"]["tuned"]


def test_a_worker_reads_no_diary_and_takes_the_callers_tuning(tiny_weights, plates, tmp_path, monkeypatch):
    diary, tuning = write(rows_of(plates)[:20], tmp_path / "diary.csv"), write(rows_of(plates)[20:], tmp_path / "t.csv")
    options = [f"--model.encoder.weights={tiny_weights}", f"--data.path={diary}", f"--data.tuning={tuning}"]
    caller = PersonRunner(
        parse_fit([*options, "--model.classifiers={w: {class_path: SlidingWindow, init_args: {base: SVMIL}}}"])
    )
    caller.prepared.tune(caller.data.sources, 0)
    assert caller.prepared.tuned["w"] != {"base.lr": 2.0, "base.decay": 0.0, "base.centre": True}
    task = Task(caller.data.pattern, tmp_path, tmp_path / "none.ckpt", None)
    job = workers.Job.of(caller, torch.get_num_threads())
    monkeypatch.setattr(sources, "read_diary", lambda options: pytest.fail("it read a diary"))
    monkeypatch.setattr(method, "tune", lambda *arguments: pytest.fail("it tuned"))
    assert workers._run_task(job, task).predictions.equals(caller.run(task).predictions)
