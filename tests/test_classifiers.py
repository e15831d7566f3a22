import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from personal_parts import Stream
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from pf_lightning import CumulativeAccuracy, InputError
from pf_lightning.classifiers import (
    SPC,
    SVMIL,
    Context,
    FixedCNN,
    MostFrequent,
    NearestClassMean,
    NearestNeighbour,
    Query,
    SlidingWindow,
    SPCPlusPlus,
)
from pf_lightning.core.memory import Memory
from pf_lightning.data.vocabulary import FoodList
from pf_lightning.encoders import Embedder
from pf_lightning.learning.tuning import mean_accuracy, tune


def stream(seed, records=40, foods=6, dim=16, noise=1.0):
    centres = torch.randn(foods, dim, generator=torch.Generator().manual_seed(0))
    generator = torch.Generator().manual_seed(seed)
    eaten = torch.randint(foods, (records,), generator=generator)
    features = F.normalize(centres[eaten] + noise * torch.randn(records, dim, generator=generator), dim=1)
    return Stream(features, [f"food {food}" for food in eaten.tolist()], [None] * records)


def memory_of(*records):
    return Memory.of(torch.tensor([r[0] for r in records]), [r[1] for r in records], [None] * len(records))


def query(*values):
    return Query(torch.tensor(values), torch.tensor(values))


def as_dict(scores):
    return dict(zip(scores.labels, scores.values.tolist(), strict=True))


def test_nearest_neighbour_agrees_with_scikit_learn():
    person = stream(1)
    for step, (photo, memory, _) in enumerate(person.steps()):
        expected = None
        if step:
            oracle = KNeighborsClassifier(1, metric="cosine").fit(person.features[:step], person.labels[:step])
            expected = oracle.predict(photo.feature[None])[0]
        assert NearestNeighbour().predict(photo, memory).best == expected


def literal_window(features, labels, k, alpha):
    """Equations 1 to 3 of the paper, with real concatenated windows. The last feature is the new photo."""

    def cosine(a, b):
        return a @ b / np.linalg.norm(a) / np.linalg.norm(b)

    def softmax(values):
        return np.exp(values) / np.exp(values).sum()

    foods, n = list(dict.fromkeys(labels)), len(labels)
    single = [max(cosine(features[t], features[n]) for t in range(n) if labels[t] == food) for food in foods]
    windows = [(np.concatenate(features[i : i + k]), labels[i + k - 1]) for i in range(n - k + 1)]
    current, best = np.concatenate(features[n - k + 1 :]), {}
    for window, label in windows:
        best[label] = max(best.get(label, -np.inf), cosine(window, current))
    multiple = [best.get(food, min(best.values())) for food in foods]
    return softmax(np.array(single)) * softmax(np.array(multiple)) ** alpha


@given(st.integers(0, 10_000), st.integers(1, 6), st.sampled_from([0.0025, 0.3, 1.0]))
def test_window_equals_the_papers_equations(seed, k, alpha):
    person = stream(seed, records=20, foods=9)
    for step, (photo, memory, _) in enumerate(person.steps()):
        if step >= k:
            fast = SlidingWindow(alpha, k, start=1).predict(photo, memory).values.double().softmax(0)
            literal = literal_window(list(person.features[: step + 1].double().numpy()), person.labels[:step], k, alpha)
            np.testing.assert_allclose(fast, literal / literal.sum(), rtol=2e-6)


def test_window_counts_from_step_50():
    for step, (photo, memory, _) in enumerate(stream(2, records=52).steps(), 1):
        same = torch.equal(*(rule.predict(photo, memory).values for rule in (SlidingWindow(), NearestNeighbour())))
        assert same == (step < 50)


def test_class_mean_and_frequency():
    memory = memory_of(([1.0, 0.0], "Dal"), ([0.8, 0.6], "rice"), ([0.0, 1.0], " dal "))
    assert as_dict(NearestClassMean().predict(query(1.0, 0.0), memory)) == pytest.approx({"Dal": 0.5**0.5, "rice": 0.8})
    assert as_dict(MostFrequent().predict(query(1.0, 0.0), memory)) == {"Dal": 2, "rice": 1}


def prepared(classifier, encoder, base=None):
    classifier.prepare(Context(Embedder(encoder), base))
    return classifier


def test_spc_and_spc_plus_plus(tiny_encoder):
    base = memory_of(([1.0, 0.0], "Apple pie"), ([0.0, 1.0], "soup"))
    memory = memory_of(([0.0, 1.0], "apple_pie"), ([0.6, 0.8], "dal"), ([0.6, 0.8], "dal"))
    spc = prepared(SPC(0.85), tiny_encoder, base)
    assert as_dict(spc.predict(query(0.8, 0.6), memory)) == pytest.approx(
        {"apple_pie": 0.68, "dal": 0.96, "soup": 0.51}
    )
    assert spc.predict(query(0.6, 0.8), Memory()).best == "soup"
    plus = prepared(SPCPlusPlus(0.85, 0.5, recent=2, smoothing=1, class_weights={"soup": 0.5}), tiny_encoder, base)
    expected = {"apple_pie": 0.68 * 0.2**0.5, "dal": 0.96 * 0.6**0.5, "soup": 0.3 * 0.2**0.5}
    assert as_dict(plus.predict(query(0.8, 0.6), memory)) == pytest.approx(expected)


def test_base_means_are_compared_with_the_pretrained_feature(tiny_encoder):
    spc = prepared(SPC(1.0), tiny_encoder, memory_of(([1.0, 0.0], "pie"), ([0.0, 1.0], "soup")))
    assert spc.predict(Query(torch.tensor([1.0, 0.0]), torch.tensor([0.0, 1.0])), Memory()).best == "soup"


def test_a_missing_base_set_is_named(tiny_encoder):
    with pytest.raises(InputError, match=r"`data\.base`"):
        prepared(SPC(), tiny_encoder)


def test_svmil_takes_one_hinge_step_a_photo(tiny_encoder):
    tiny_encoder.dim = 2
    svm, memory = prepared(SVMIL(lr=1.0, centre=False), tiny_encoder), Memory()
    for feature, label in (([1.0, 0.0], "a"), ([0.0, 1.0], "b"), ([1.0, 0.0], "a")):
        memory.add(torch.tensor(feature), label)
        svm.learn(memory)
    # The third photo is on a's margin already, and inside b's.
    assert svm.planes.tolist() == [[1, -1], [-1, 1]]


def test_cnn_is_a_logistic_regression_that_never_learns(tiny_encoder):
    base, person = stream(3, records=90), stream(4)
    cnn = prepared(FixedCNN(decay=1e-2), tiny_encoder, Memory.of(base.features, base.labels, base.times))
    oracle = LogisticRegression(C=1 / (1e-2 * 90), tol=1e-8).fit(base.features, base.labels)
    assert [cnn.predict(photo, memory).best for photo, memory, _ in person.steps()] == list(
        oracle.predict(person.features)
    )


def test_tuning_improves_defaults_and_keeps_the_users_settings(tiny_encoder):
    generic, people = stream(5, records=30, noise=3.0), [stream(6), stream(7)]
    context = Context(Embedder(tiny_encoder), Memory.of(generic.features, generic.labels, generic.times))
    window = SlidingWindow(base=SPCPlusPlus(gamma=0.5))
    window.prepare(context)
    before = mean_accuracy(copy.deepcopy(window), people)
    chosen = tune(window, context, people)
    assert mean_accuracy(window, people) > before
    assert window.base.gamma == 0.5 and "base.gamma" not in chosen
    assert chosen["base.weight"] == window.base.weight


def test_tuning_takes_a_listed_foods_names_for_one_food(tiny_encoder):
    plain = stream(6, dim=tiny_encoder.dim, noise=4.0)
    mixed = Stream(plain.features, [label + " again" * (t % 2) for t, label in enumerate(plain.labels)], plain.times)
    foods = FoodList(tuple((f"food {n}{ending}", str(n)) for n in range(6) for ending in ("", " again")))

    def tuned(people, vocabulary):
        rule, context = SVMIL(), Context(Embedder(tiny_encoder), vocabulary=vocabulary)
        rule.prepare(context)
        return tune(rule, context, [people])

    assert tuned(mixed, foods) == tuned(plain, None) != tuned(mixed, None)


@pytest.mark.parametrize("records", [5, 600, 601])
@pytest.mark.parametrize("first", [0, 3, -555])
def test_cosines_in_short_and_long_memories(records, first):
    person = stream(10, records=records)
    memory, feature = Memory.of(person.features, person.labels, person.times), person.features[2]
    torch.testing.assert_close(memory.cosines(feature, first), person.features[first:] @ feature)


def test_re_embedding_equals_a_new_memory():
    old, new = stream(8, records=100), stream(9, records=100)
    memory = Memory.of(old.features, old.labels, old.times)
    memory.replace_features(new.features)
    assert torch.equal(memory.sums, Memory.of(new.features, old.labels, old.times).sums)


def test_cumulative_accuracy_is_the_figure_so_far_and_survives_saving():
    metric = CumulativeAccuracy()
    values = [float(metric(guess, "Apple pie")) for guess in (None, "apple_pie", "soup", "APPLE PIE")]
    assert values == pytest.approx([0, 1 / 2, 1 / 3, 2 / 4])
    restored = CumulativeAccuracy()
    restored.load_state_dict(metric.state_dict())
    restored.update(torch.tensor([0]), torch.tensor([0]))
    assert restored.curve().tolist() == pytest.approx([*values, 3 / 5])
