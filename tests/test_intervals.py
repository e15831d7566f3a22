import numpy as np
import pytest
from scipy import stats

from pf_lightning.experiments.intervals import estimate, holm


def test_one_seed_gives_the_paired_t_test_and_copies_of_it_add_nothing():
    ours, theirs = np.random.default_rng(0).random((2, 7, 1))
    expected = stats.ttest_rel(ours[:, 0], theirs[:, 0])
    for seeds in (1, 3):
        found = estimate(ours.repeat(seeds, 1), theirs)
        assert (found.mean - found.margin, found.mean + found.margin) == pytest.approx(expected.confidence_interval())
        assert found.p == pytest.approx(expected.pvalue)


def test_luck_that_everyone_shares_gives_the_t_test_over_seeds():
    luck = np.array([0.01, 0.04, 0.02, 0.07])
    assert estimate(np.tile(luck, (9, 1))).p == pytest.approx(stats.ttest_1samp(luck, 0).pvalue)


@pytest.mark.parametrize(("of_people", "of_seeds", "by_chance"), [(3, 0, 1), (0, 0, 1), (2, 1, 1), (1, 1, 3)])
def test_the_interval_holds_the_truth_about_95_times_in_100(of_people, of_seeds, by_chance):
    normal = np.random.default_rng(0).normal
    ours, theirs = (
        normal(0, of_people, (4000, 12, 1)) + normal(0, of_seeds, (4000, 1, 3)) + normal(0, by_chance, (4000, 12, 3))
        for _ in range(2)
    )
    found = estimate(ours, theirs)
    assert 0.935 < np.mean(np.abs(found.mean) < found.margin) < 0.995
    assert np.array_equal(found.p > 0.05, np.abs(found.mean) < found.margin)


@pytest.mark.filterwarnings("error")
def test_missing_people_equal_scores_and_one_person():
    scores = np.random.default_rng(0).random((5, 3))
    assert estimate(np.vstack([scores, np.full(3, np.nan)])) == estimate(scores)
    assert estimate(np.full((5, 3), 0.1), np.full((5, 1), 0.1)).p == 1
    assert np.isnan(estimate(scores[:1]).margin) and np.isnan(estimate(scores[:1], scores[:1]).p)


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert holm([0.7, 0.8]) == [1, 1]
