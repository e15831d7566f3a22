"""Fitting the personal classifier's weights on diaries, replayed as other people might have kept them."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pf_lightning.classifiers.context import Context
from pf_lightning.classifiers.personal.background import Background
from pf_lightning.classifiers.personal.chances import as_only_food
from pf_lightning.classifiers.personal.evidence import Comparison, Evidence
from pf_lightning.classifiers.personal.fitting import Example, Examples, Schedule, fit_scorers
from pf_lightning.classifiers.personal.scoring import Weights
from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.core.memory import Memory
from pf_lightning.data.people import choose_people, wanted_people
from pf_lightning.data.records import Diary, Record
from pf_lightning.data.vocabulary import common_names
from pf_lightning.files.terminal import track
from pf_lightning.learning.outcomes import scored_foods
from pf_lightning.learning.revising import revision_examples_of
from pf_lightning.learning.scenarios import Scenario, scenarios_for
from pf_lightning.learning.streams import Stream

MIN_REPEATS, MIN_COMMUNITY = 100, 6
_STEPS_A_PERSON = 240
_SHUFFLED_RECORDS = 100
_SHUFFLED_WEIGHT = 0.2
_UNTIMED_SHARE = 0.2
_FOREIGN_FOODS = 100
_ONLY_FOOD, _MEALS, _REVISED = Schedule(2400, 5e-4), Schedule(300, 6e-3), Schedule(1200, 1e-3)
_MEAL_RECORDS_WITH_REGIONS = (0.0, 0.5)


def choose_patterns(diaries: Sequence[Diary], people: Sequence[str] | str | None) -> list[Sequence[Record]]:
    """The patterns of the people named, in any of the diaries. A name may hold the wildcards `*` and `?`."""
    everyone = [entry for diary in diaries for entry in diary.patterns.items()]
    names, wanted = {person for person, _ in everyone}, wanted_people(people or "*")
    if unknown := [name for name in wanted if not choose_people(names, [name])]:
        raise InputError(f"no person in the diaries matches {unknown[0]!r}")
    return [pattern for person, pattern in everyone if person in choose_people(names, wanted)]


def calibrate(streams: Sequence[Stream], context: Context, only_community: bool = False) -> Weights:
    """Fit weights for the context's encoder: on people who log one food a photo, and on those who log meals.

    Where there is too little of one kind, or too few people to be a community, the shipped weights stand in.
    """
    encoder, streams = context.embedder.encoder, [stream for stream in streams if stream.foods]
    singles, meals = (
        [s for s in streams if any(len(r.foods) > 1 for r in s.records) == many] for many in (False, True)
    )
    single_repeats, meal_repeats = _repeats(singles), _repeats(meals)
    if (repeats := max(single_repeats, meal_repeats)) < MIN_REPEATS:
        raise InputError(
            f"too little to calibrate on: {repeats} records repeat a food that their person had logged, "
            f"and at least {MIN_REPEATS} must. The shipped weights need no calibration"
        )
    kinds = ((False, singles, single_repeats), (True, meals, meal_repeats))
    communities = {many: people for many, people, n in kinds if n >= MIN_REPEATS and len(people) >= MIN_COMMUNITY}
    if only_community and not communities:
        raise InputError(f"too little to calibrate on: a community needs at least {MIN_COMMUNITY} people who log alike")
    weights = replace(Weights.shipped(encoder), encoder=encoder.name)

    def refit(examples: Iterable[Example], schedule: Schedule) -> Weights:
        return replace(weights, scorers=weights.scorers | fit_scorers(Examples(examples), schedule))

    if single_repeats >= MIN_REPEATS and not only_community:
        weights = replace(refit(examples_of(singles, context), _ONLY_FOOD), whole_photos=False)
    if meal_repeats >= MIN_REPEATS and not only_community:
        weights = refit(meal_examples_of(meals, context, weights), _MEALS)
    for many, people in communities.items():
        weights = refit(revision_examples_of(people, context, _background(context), weights, many), _REVISED)
    return weights


def examples_of(streams: Sequence[Stream], context: Context) -> Iterator[Example]:
    """Each person counts equally: in their own order, and a little in a random one, where order says nothing."""
    common = _background(context)
    for person, stream in enumerate(track(streams, "people", len(streams))):
        chance = random.Random(person)
        background = _foreign(common, stream, context) if common and person % 3 == 2 else common
        scenarios = scenarios_for(stream.foods, context, background, chance)
        yield from _replay(stream, scenarios, background, 1.0, chance)
        shuffled = _shuffled(stream, chance)
        shuffled = _noisy(shuffled, person, chance) if person % 2 else shuffled
        yield from _replay(shuffled, scenarios, background, _SHUFFLED_WEIGHT, chance)


def meal_examples_of(streams: Sequence[Stream], context: Context, weights: Weights) -> Iterator[Example]:
    """Each person in their own order, and in a random one in which half or all of the photos have no regions."""
    background = _background(context)
    for person, stream in enumerate(track(streams, "people with meals", len(streams))):
        chance = random.Random(person)
        scenarios = scenarios_for(stream.foods, context, background, chance)[::3]
        shuffled = _shuffled(stream, chance)
        whole = round(len(shuffled.records) * (1 - _MEAL_RECORDS_WITH_REGIONS[person % 2]))
        features = [own[:1] if step < whole else own for step, own in enumerate(_views(shuffled))]
        for replayed, weight in ((stream, 1.0), (Stream(shuffled.records, features), _SHUFFLED_WEIGHT)):
            for query, memory, record, share in replayed.some_steps(_STEPS_A_PERSON, chance):
                if not len(memory):
                    continue
                comparison, foods = Comparison(query, memory, background, weights.whole_photos), record.foods
                numbers = [memory.index.get(food_key(food), -1) for food in foods]
                right = [("present", int(row)) for row in np.flatnonzero(np.isin(comparison.support.foods, numbers))]
                for scenario in scenarios:
                    labels = [scenario.labels[key] for key in memory.index]
                    alone = as_only_food(weights, comparison, labels, scenario.lexicon).logged
                    evidence = comparison.meal_evidence(
                        alone[: len(comparison.support.foods)], labels, scenario.lexicon
                    )
                    yield Example(evidence, right + [("new", 0)] * (-1 in numbers), weight * scenario.weight * share)


def _repeats(streams: Sequence[Stream]) -> int:
    steps = (step for stream in streams for step in stream.steps())
    return sum(any(food_key(food) in memory.index for food in record.foods) for _, memory, record in steps)


def _views(stream: Stream) -> Tensor:
    """(photos, 1 + regions, dim)."""
    return torch.stack([torch.atleast_2d(own) for own in stream.features])


def _background(context: Context) -> Background | None:
    return Background(context.embedder, common_names()) if context.embedder.encoder.reads_names else None


def _shuffled(stream: Stream, chance: random.Random) -> Stream:
    """Some records in a random order, at the times of the first ones."""
    distinct = [place for place, record in enumerate(stream.records) if scored_foods(record)]
    order = chance.sample(distinct, min(len(distinct), _SHUFFLED_RECORDS))
    slots = zip(order, stream.records, strict=False)
    return Stream([replace(stream.records[at], eaten_at=slot.eaten_at) for at, slot in slots], _views(stream)[order])


def _noisy(stream: Stream, person: int, chance: random.Random) -> Stream:
    """As under an encoder with small cosines, no regions and no names."""
    features, generator = _views(stream)[:, 0], torch.Generator().manual_seed(person)
    centred = (features - features.mean(0))[:, torch.randperm(features.shape[1], generator=generator)]
    noise = torch.randn(features.shape, generator=generator)
    return Stream(stream.records, F.normalize(F.normalize(centred) + chance.uniform(0.5, 2) * F.normalize(noise)))


def _foreign(background: Background, stream: Stream, context: Context) -> Background:
    """The background without the names that best fit each food, as it is for a cuisine that it hardly covers."""
    labelled = [place for place, record in enumerate(stream.records) if record.foods]
    labels = [stream.records[place].label for place in labelled]
    foods = Memory.of(_views(stream)[labelled, 0], labels).sums[:_FOREIGN_FOODS]
    fitting = set((foods @ background.vectors.T).topk(2).indices.flatten().tolist())
    return Background(context.embedder, [name for place, name in enumerate(background.names) if place not in fitting])


def _replay(
    stream: Stream, scenarios: Sequence[Scenario], background: Background | None, weight: float, chance: random.Random
) -> Iterator[Example]:
    for query, memory, record, share in stream.some_steps(_STEPS_A_PERSON, chance):
        comparison = Comparison(query, memory, background)
        food = memory.index.get(food_key(record.label))
        if food is not None and food not in comparison.support.foods:
            continue
        times = [(None, 1.0)] if query.eaten_at is None else [(query.eaten_at, 1.0), (None, _UNTIMED_SHARE)]
        for scenario in scenarios:
            labels = [scenario.labels[key] for key in memory.index]
            for eaten_at, of_time in times:
                evidence = comparison.evidence(eaten_at, labels, scenario.lexicon)
                if food is None:
                    right = _unlogged_answer(evidence, scenario, record.label)
                else:
                    right = "logged", comparison.support.foods.tolist().index(food)
                yield Example(evidence, [right], weight * scenario.weight * of_time * share)


def _unlogged_answer(evidence: Evidence, scenario: Scenario, label: str) -> tuple[str, int]:
    """A listed food is right if the photo shows it, whatever the person goes on to call it."""
    if scenario.lexicon and evidence.offers:
        for place in np.flatnonzero(evidence.offers.foods == scenario.lexicon.positions([label])[0]):
            return "offered", min(int(place), evidence.offers.size - 1)
    return "unknown", 0
