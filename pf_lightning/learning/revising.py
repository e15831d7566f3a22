"""Examples for the scorers that revise a person's own chances by other people's records."""

import random
from collections.abc import Iterator, Sequence

import numpy as np

from pf_lightning.classifiers import Query
from pf_lightning.classifiers.context import Context
from pf_lightning.classifiers.personal.advice import Advice
from pf_lightning.classifiers.personal.background import Background
from pf_lightning.classifiers.personal.chances import Revision, as_a_meal, as_only_food
from pf_lightning.classifiers.personal.evidence import Comparison
from pf_lightning.classifiers.personal.fitting import Example
from pf_lightning.classifiers.personal.lexicon import Lexicon
from pf_lightning.classifiers.personal.scoring import Weights
from pf_lightning.core.labels import food_key
from pf_lightning.core.memory import Memory
from pf_lightning.data.community import Likeness
from pf_lightning.data.records import Record
from pf_lightning.data.vocabulary import shipped_food_list
from pf_lightning.files.terminal import track
from pf_lightning.learning.communities import companies_for
from pf_lightning.learning.scenarios import lexicon_of
from pf_lightning.learning.streams import Stream

# A community matters most at the start, so each person also starts afresh a few times.
_STEPS, _FRESH_STARTS, _FRESH_STEPS = 90, 4, 10
_FEWEST_PEOPLE = 24


def revision_examples_of(
    streams: Sequence[Stream], context: Context, background: Background | None, weights: Weights, meals: bool
) -> Iterator[Example]:
    """Each person with the others as their community. A few people are replayed in several communities each."""
    likeness = Likeness({str(number): stream.records for number, stream in enumerate(streams)})
    people = list(streams) * -(-_FEWEST_PEOPLE // len(streams))
    usual = Lexicon(context, shipped_food_list(), background) if background else None
    for number, stream in enumerate(track(people, "people in communities", len(people))):
        chance, lexicon = random.Random(number), usual
        if background and number % 3 == 2:  # as with a study's own list
            foods = sorted({shipped_food_list().main_name(food) for one in streams for food in one.foods})
            lexicon = lexicon_of(foods, shipped_food_list(), context, background)
        companies = list(companies_for(stream, streams, likeness, context, lexicon, chance))
        for query, memory, record in _steps(stream, chance):
            comparison = Comparison(query, memory, background, weights.whole_photos)
            own_chances = {}
            for company in companies:
                labels = tuple(company.labels[key] for key in memory.index)
                if labels not in own_chances:
                    alone = as_only_food(weights, comparison, labels, lexicon)
                    own_chances[labels] = as_a_meal(weights, comparison, labels, lexicon, alone) if meals else alone
                advice = Advice(company.others, query, memory, comparison.support, labels)
                revision = Revision(own_chances[labels], advice, meals)
                logged, weighed, rest = revision.evidence.tables
                right = []
                for key in map(food_key, record.foods):
                    if key in memory.index:
                        right += [
                            (logged, int(row)) for row in np.flatnonzero(comparison.support.foods == memory.index[key])
                        ]
                    else:
                        rows = np.flatnonzero(revision.weighed == _place(key, company.labels[key], advice, lexicon))
                        right.append((weighed, int(rows[0])) if len(rows) else (rest, 0))
                if right:
                    yield Example(revision.evidence, right, company.weight * advice.agreement.credence)


def _steps(stream: Stream, chance: random.Random) -> Iterator[tuple[Query, Memory, Record]]:
    yield from (step[:3] for step in stream.some_steps(_STEPS, chance))
    for start in chance.choices(range(len(stream.records)), k=_FRESH_STARTS):
        part = slice(start, start + _FRESH_STEPS)
        yield from Stream(stream.records[part], stream.features[part]).steps()


def _place(food: str, label: str, advice: Advice, lexicon: Lexicon | None) -> int:
    """Of a new food among the revised `Chances.new`: under the person's label for it, or else as the listed food."""
    listed, by_name = (len(lexicon.labels), int(lexicon.positions([food])[0])) if lexicon else (0, -1)
    theirs = np.append(
        advice.others.positions([label]), np.flatnonzero((advice.others.listed == by_name) & (by_name >= 0))
    )
    theirs = theirs[(theirs >= 0) & advice.new[theirs]]
    return listed + int(theirs[0]) if len(theirs) else by_name
