"""The rows on one diary, set against each other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pf_lightning.experiments.intervals import holm
from pf_lightning.experiments.scores import has_several_foods, headline, report_steps
from pf_lightning.report.baselines import Difference, closest
from pf_lightning.report.rows import Row
from pf_lightning.report.runs import NamedRun


@dataclass(frozen=True)
class Block:
    """Rows over the same people, whose means can therefore be compared."""

    people: list[str]
    rows: list[Row]

    @property
    def labels(self) -> list[str]:
        """The rows' names in a legend."""
        methods, names = [row.method for row in self.rows], [row.name for row in self.rows]
        if len(set(methods)) == len(methods) and len({row.run.summary.encoder for row in self.rows}) == 1:
            return methods
        return names if len(set(names)) == len(names) else [row.label for row in self.rows]


@dataclass(frozen=True)
class Comparison:
    """The rows that a table shows. A baseline need not be among them."""

    title: str
    blocks: list[Block]
    baselines: list[Row]
    differences: dict[Row, Difference]

    @property
    def rows(self) -> list[Row]:
        return [row for block in self.blocks for row in block.rows]

    @property
    def runs(self) -> list[NamedRun]:
        return list(dict.fromkeys(run for row in self.rows for run in row.runs))

    @cached_property
    def p_values(self) -> dict[Row, float]:
        """Corrected for their number."""
        tested = {row: gap.p for row, gap in self.differences.items() if gap.is_tested}
        return dict(zip(tested, holm(list(tested.values())), strict=True)) if tested else {}

    @cached_property
    def several_foods(self) -> bool:
        return any(has_several_foods(run.predictions) for run in self.runs)

    @property
    def headline(self) -> str:
        return headline(self.several_foods)

    @cached_property
    def steps(self) -> list[int]:
        return report_steps(max(len(row.accuracy) for row in self.rows))


def compare(title: str, rows: Sequence[Row], baselines: Sequence[Row]) -> Comparison:
    paired = {row: baseline for row in rows if row not in baselines and (baseline := closest(row, baselines))}
    by_people: dict[frozenset[str], list[Row]] = {}
    for row in rows:
        by_people.setdefault(frozenset(row.lengths), []).append(row)
    order = list(dict.fromkeys(person for row in rows for person in row.run.summary.diary.patterns))
    blocks, baselines = [], list(baselines)
    for people, members in sorted(by_people.items(), key=lambda item: -len(item[0])):
        used = dict.fromkeys(paired[row] for row in members if row in paired)
        narrowed = [_narrowed(row, people) for row in used if row in rows and people < row.lengths.keys()]
        blocks.append(Block([person for person in order if person in people], [*narrowed, *members]))
        baselines += narrowed
    return Comparison(title, blocks, baselines, {row: Difference.of(row, other) for row, other in paired.items()})


def _narrowed(baseline: Row, people: frozenset[str]) -> Row:
    """Scored on just these people, so that their block has a mean to be read against."""
    return replace(baseline, seeds=[rows[rows["person"].isin(people)] for rows in baseline.seeds])
