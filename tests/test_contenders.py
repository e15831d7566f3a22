from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from fitting import quiet_trainer

from pf_lightning import PatternDataModule, PersonalFoodModule
from pf_lightning.classifiers import SPC, NearestClassMean, NearestNeighbour, Personal, SlidingWindow, SPCPlusPlus
from pf_lightning.core.memory import Memory
from pf_lightning.learning.contenders import with_contenders_renewed
from pf_lightning.learning.method import Method
from pf_lightning.ssl import SimSiam


def lagging(movement, foods_a_photo):
    """A memory of 120 photos, what they look like now, 40 queries, and an adapter that counts its work."""
    generator, asked = torch.Generator().manual_seed(0), []
    before = F.normalize(torch.randn(120, 32, generator=generator))
    now = F.normalize(before + movement * F.normalize(torch.randn(120, 32, generator=generator)))
    photos = torch.arange(120).repeat_interleave(foods_a_photo).tolist()
    memory = Memory.of(before[photos], [f"food {row % 37}" for row in range(len(photos))], photos=photos)

    def embed(positions):
        asked.extend(positions)
        return now[[position // 2 for position in positions]]

    adapter = SimpleNamespace(positions=range(0, 240, 2), embed=embed, asked=asked)
    return memory, now[photos], F.normalize(torch.randn(40, 32, generator=generator)), adapter


@pytest.mark.parametrize("foods_a_photo", [1, 3])
@pytest.mark.parametrize(("movement", "least", "most"), [(0.1, 8, 12), (0.5, 16, 80), (5, 100, 120)])
def test_the_winners_are_exact_and_the_work_grows_with_the_movement(movement, least, most, foods_a_photo):
    memory, now, queries, adapter = lagging(movement, foods_a_photo)
    stored = memory.features.clone()
    for query in queries:
        view = with_contenders_renewed(memory, query, adapter)
        found, exact = (memory.best_per_food(rows @ query).topk(foods_a_photo) for rows in (view.features, now))
        torch.testing.assert_close(found.values, exact.values)
    assert least <= len(adapter.asked) / len(queries) <= most
    assert torch.equal(memory.features, stored)


def test_a_lazy_run_predicts_as_an_exact_one_where_a_lagging_one_does_not(tiny_encoder, plates):
    def run(**schedule):
        module = PersonalFoodModule(tiny_encoder, ssl=SimSiam(0.05, width=32), batch_size=4, **schedule)
        quiet_trainer().fit(module, PatternDataModule(str(plates), people="synthetic1"))
        return [outcome.prediction for outcome in module.outcomes], module.memory.features

    (exact, current), (lazy, behind), (stale, _) = run(), run(refresh_lazily=True), run(refresh_every=25)
    assert lazy == exact != stale
    assert not torch.allclose(behind, current)


class Mine(NearestNeighbour):
    pass


@pytest.mark.parametrize(
    ("classifier", "lazily"),
    [
        (SlidingWindow(), True),
        (SlidingWindow(base=SPC()), True),
        (SlidingWindow(alpha=0.5), False),
        (SlidingWindow(base=NearestClassMean()), False),
        (SPCPlusPlus(), False),
        (Personal(), False),
        (Mine(), False),
    ],
)
def test_a_classifier_that_reads_more_than_the_nearest_gets_the_whole_memory(tiny_encoder, classifier, lazily):
    method = Method(tiny_encoder, {"1nn": NearestNeighbour(), "other": classifier}, SimSiam(), refresh_lazily=True)
    assert method.schedule.refresh_lazily == lazily == ("lazily" in method.describe_update())


def test_a_rarer_refresh_is_not_made_lazy(tiny_encoder):
    assert not Method(tiny_encoder, ssl=SimSiam(), refresh_every=10, refresh_lazily=True).schedule.refresh_lazily
