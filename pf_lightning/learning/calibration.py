"""Fitting the personal classifier's weights on diaries, replayed as other people might have kept them."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F

from pf_lightning.classifiers.context import Context
from pf_lightning.classifiers.personal.background import Background
from pf_lightning.classifiers.personal.evidence import Comparison, Evidence
from pf_lightning.classifiers.personal.fitting import Example, Examples, fit_scorers
from pf_lightning.classifiers.personal.names import Lexicon
from pf_lightning.classifiers.personal.scoring import Weights
from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.core.memory import Memory
from pf_lightning.data.people import choose_people, wanted_people
from pf_lightning.data.records import Diary, Record
from pf_lightning.data.vocabulary import shipped_vocabulary
from pf_lightning.files.terminal import track
from pf_lightning.learning.streams import Stream

MIN_REPEATS = 100
_STEPS_A_PERSON = 400
_SHUFFLED_RECORDS = 100
_SHUFFLED_WEIGHT = 0.2
_UNTIMED_SHARE = 0.2
_FOREIGN_FOODS = 100


@dataclass(frozen=True)
class Scenario:
    """One way in which a person might have named their foods, by `food_key`, and the vocabulary at hand."""

    labels: dict[str, str]
    lexicon: Lexicon | None
    weight: float


def choose_patterns(diaries: Sequence[Diary], people: Sequence[str] | str | None) -> list[Sequence[Record]]:
    """The patterns of the people named, in any of the diaries. A name may hold the wildcards `*` and `?`."""
    everyone = [entry for diary in diaries for entry in diary.patterns.items()]
    names, wanted = {person for person, _ in everyone}, wanted_people(people or "*")
    if unknown := [name for name in wanted if not choose_people(names, [name])]:
        raise InputError(f"no person in the diaries matches {unknown[0]!r}")
    return [pattern for person, pattern in everyone if person in choose_people(names, wanted)]


def calibrate(streams: Sequence[Stream], context: Context) -> Weights:
    """Fit weights for the context's encoder."""
    repeats = sum(food_key(record.label) in memory.index for stream in streams for _, memory, record in stream.steps())
    if repeats < MIN_REPEATS:
        raise InputError(
            f"too little to calibrate on: {repeats} records repeat a food that their person had logged, "
            f"and at least {MIN_REPEATS} must. The shipped weights need no calibration"
        )
    return Weights(context.embedder.encoder.name, fit_scorers(Examples(examples_of(streams, context))))


def examples_of(streams: Sequence[Stream], context: Context) -> Iterator[Example]:
    """Each person counts equally: in their own order, and a little in a random one, where order says nothing."""
    shipped = Background(context.embedder, shipped_vocabulary()) if context.embedder.encoder.reads_names else None
    for person, stream in enumerate(track(streams, "people", len(streams))):
        chance = random.Random(person)
        background = _foreign(shipped, stream, context) if shipped and person % 3 == 2 else shipped
        scenarios = _scenarios(stream, context, background, chance)
        yield from _replay(stream, scenarios, background, 1.0, chance)
        yield from _replay(_shuffled(stream, person, chance), scenarios, background, _SHUFFLED_WEIGHT, chance)


def _shuffled(stream: Stream, person: int, chance: random.Random) -> Stream:
    """Some records in a random order. For every other person, as under an encoder with small cosines and no names."""
    distinct = [place for place, record in enumerate(stream.records) if not record.repeated_photo]
    order = chance.sample(distinct, min(len(distinct), _SHUFFLED_RECORDS))
    features = stream.features[order]
    if person % 2:
        generator = torch.Generator().manual_seed(person)
        centred = (features - features.mean(0))[:, torch.randperm(features.shape[1], generator=generator)]
        noise = torch.randn(features.shape, generator=generator)
        features = F.normalize(F.normalize(centred) + chance.uniform(0.5, 2) * F.normalize(noise))
    slots = zip(order, stream.records, strict=False)
    return Stream([replace(stream.records[place], eaten_at=slot.eaten_at) for place, slot in slots], features)


def _foreign(background: Background, stream: Stream, context: Context) -> Background:
    """The background without the names that best fit each food, as it is for a cuisine that it hardly covers."""
    foods = Memory.of(stream.features, [record.label for record in stream.records]).sums[:_FOREIGN_FOODS]
    fitting = set((foods @ background.vectors.T).topk(2).indices.flatten().tolist())
    return Background(context.embedder, [name for place, name in enumerate(background.names) if place not in fitting])


def _scenarios(
    stream: Stream, context: Context, background: Background | None, chance: random.Random
) -> list[Scenario]:
    true = {food_key(record.label): record.label for record in stream.records}
    if background is None:
        return [Scenario(true, None, 1.0)]
    shipped = background.names
    given = list(context.vocabulary or shipped)
    others = [name for name in given if food_key(context.label_for(name)) not in true]
    names = {food_key(context.label_for(name)): name for name in [*context.aliases, *given]}
    own = [names.get(key, label) for key, label in true.items()]

    def lexicon(others: list[str], kept: float) -> Lexicon:
        return Lexicon(context, others + chance.sample(own, max(1, round(kept * len(own)))), background)

    def renamed(coded: float, misleading: float) -> dict[str, str]:
        spare = [name for name in chance.sample(shipped, len(shipped)) if food_key(name) not in true]
        labels = {}
        for code, (key, label) in enumerate(true.items()):
            draw = chance.random()
            labels[key] = str(code) if draw < coded else spare.pop() if draw < coded + misleading and spare else label
        return labels

    usual = Lexicon(context, shipped, background)
    few = chance.sample(others, min(len(others), chance.choice([20, 60, 200])))
    return [
        Scenario(true, lexicon(others, 1.0), 1.0),
        Scenario(true, lexicon(chance.choice([others, others, few]), chance.uniform(0.4, 1.0)), 0.8),
        Scenario(true, usual, 1.0),
        Scenario(renamed(1.0, 0.0), usual, 0.7),
        Scenario(renamed(*chance.choice([(0.5, 0.0), (0.5, 0.0), (0.2, 0.2), (0.1, 0.1), (0.0, 1.0)])), usual, 0.7),
    ]


def _replay(
    stream: Stream, scenarios: Sequence[Scenario], background: Background | None, weight: float, chance: random.Random
) -> Iterator[Example]:
    steps = set(chance.sample(range(len(stream.records)), min(len(stream.records), _STEPS_A_PERSON)))
    for step, (query, memory, record) in enumerate(stream.steps()):
        if step not in steps:
            continue
        comparison = Comparison(query, memory, background)
        food = memory.index.get(food_key(record.label))
        if food is not None and food not in comparison.support.foods:
            continue
        times = [(None, 1.0)] if query.eaten_at is None else [(query.eaten_at, 1.0), (None, _UNTIMED_SHARE)]
        for scenario in scenarios:
            labels = [scenario.labels[key] for key in memory.index]
            for eaten_at, share in times:
                evidence = comparison.evidence(eaten_at, labels, scenario.lexicon)
                if food is None:
                    kind, row = _unlogged_answer(evidence, scenario, record.label)
                else:
                    kind, row = "logged", comparison.support.foods.tolist().index(food)
                yield Example(evidence, kind, row, weight * scenario.weight * share / len(steps))


def _unlogged_answer(evidence: Evidence, scenario: Scenario, label: str) -> tuple[str, int]:
    if scenario.lexicon and evidence.offers:
        listed = scenario.lexicon.index.get(food_key(scenario.labels[food_key(label)]), -1)
        for place in np.flatnonzero(evidence.offers.foods == listed):
            return "offered", min(int(place), evidence.offers.size - 1)
    return "unknown", 0
