"""Fitting the scorers by cross-entropy."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pf_lightning.classifiers.personal.evidence import Evidence
from pf_lightning.classifiers.personal.scoring import MEAL_KINDS, PRIOR, REVISED_KINDS, REVISED_MEAL_KINDS, Scorer
from pf_lightning.core.seeding import seeded

HIDDEN = {"logged": 16, "offered": 12, "unknown": 6, "present": 16, "new": 4}
HIDDEN |= dict(zip((*REVISED_KINDS, *REVISED_MEAL_KINDS), (12, 12, 6) * 2, strict=True))
_BATCH = 256


class Schedule(NamedTuple):
    """The optimiser's steps, and the penalty on squared weights."""

    steps: int = 1200
    decay: float = 1e-3


@dataclass(frozen=True)
class Example:
    """One prediction's evidence, the table and row of each right answer, and how much it counts."""

    evidence: Evidence
    right: list[tuple[str, int]]
    weight: float


class Examples:
    """Examples packed for fitting: each kind's rows end to end."""

    def __init__(self, examples: Iterable[Example]) -> None:
        self.columns: dict[str, list[str]] = {}
        matrices: dict[str, list[np.ndarray]] = {}
        right: dict[str, list[np.ndarray]] = {}
        weights = []
        for example in examples:
            for kind, table in example.evidence.tables.items():
                if table.rows:
                    self.columns.setdefault(kind, list(table.columns))
                matrices.setdefault(kind, []).append(table.matrix(self.columns.get(kind, [])))
                own = [row for table_name, row in example.right if table_name == kind]
                right.setdefault(kind, []).append(np.bincount(own, minlength=table.rows) > 0)
            weights.append(example.weight)
        self.sizes = {kind: torch.tensor([len(part) for part in parts]) for kind, parts in matrices.items()}
        self.starts = {kind: sizes.cumsum(0) - sizes for kind, sizes in self.sizes.items()}
        self.rows = {
            kind: torch.from_numpy(np.concatenate([part for part in parts if len(part)])).contiguous()
            for kind, parts in matrices.items()
            if kind in self.columns
        }
        self.right = {kind: torch.from_numpy(np.concatenate(parts)) for kind, parts in right.items()}
        self.weights = torch.tensor(weights)

    def loss(self, batch: Tensor, scorers: dict[str, Callable[[Tensor], Tensor]]) -> Tensor:
        """Cross-entropy: of each food on its own for meals, and of one choice among all the tables' rows otherwise."""
        blocks, answers = [], []
        for kind, rows in self.rows.items():
            sizes = self.sizes[kind][batch, None]
            places = torch.arange(int(sizes.max()))
            chosen = (self.starts[kind][batch, None] + places)[there := places < sizes]
            blocks.append(torch.full(there.shape, -torch.inf).masked_scatter(there, scorers[kind](rows[chosen])))
            answers.append(torch.zeros_like(there).masked_scatter(there, self.right[kind][chosen]))
        logits, right = torch.cat(blocks, 1), torch.cat(answers, 1)
        if self.rows.keys() <= {*MEAL_KINDS, *REVISED_MEAL_KINDS}:
            there = logits.isfinite()
            return F.binary_cross_entropy_with_logits(logits[there], right[there].float(), reduction="sum") / len(batch)
        return F.cross_entropy(logits, right.byte().argmax(1))


class _Trainee:
    """A scorer over standardised evidence, in which columns that are left out or constant have no say."""

    def __init__(self, columns: list[str], rows: Tensor, hidden: int, keep: Callable[[str], bool]) -> None:
        self.columns = columns
        spread, self.mean = torch.std_mean(rows[:: 1 + len(rows) // 100_000], dim=0, correction=0)
        self.scale = torch.where(torch.tensor([keep(name) for name in columns]) & (spread > 1e-4), 1 / spread, 0)
        self.linear = torch.zeros(len(columns), 1, requires_grad=True)
        self.hidden = (0.1 * torch.randn(len(columns), hidden)).requires_grad_()
        self.unrevised = torch.zeros(len(columns), 1 + hidden)
        self.unrevised[:, 0] = torch.tensor([name == PRIOR for name in columns])
        self.bias = torch.zeros(1 + hidden, requires_grad=True)
        self.output = (0.1 * torch.randn(hidden)).requires_grad_()

    def scorer(self) -> Scorer:
        weight = torch.cat([self.linear, self.hidden], 1) * self.scale[:, None]
        return Scorer(self.columns, weight + self.unrevised, self.bias - self.mean @ weight, self.output)

    def penalty(self) -> Tensor:
        return 0.1 * self.linear.square().sum() + self.hidden.square().sum() + self.output.square().sum()


def fit_scorers(
    examples: Examples, schedule: Schedule, keep: Callable[[str], bool] = lambda column: True
) -> dict[str, Scorer]:
    """The same examples give the same scorers. They are drawn by their weights, and only columns to `keep` are used."""
    if not examples.rows:
        return {}
    steps, decay = schedule
    with seeded("calibrate"), torch.enable_grad():
        trainees = {
            kind: _Trainee(examples.columns[kind], rows, HIDDEN[kind], keep) for kind, rows in examples.rows.items()
        }
        parameters = [part for one in trainees.values() for part in (one.linear, one.hidden, one.bias, one.output)]
        optimiser = torch.optim.Adam(parameters, fused=True)
        rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.03, total_steps=steps, pct_start=0.1)
        for batch in torch.multinomial(examples.weights, steps * _BATCH, replacement=True).split(_BATCH):
            loss = examples.loss(batch, {kind: one.scorer() for kind, one in trainees.items()})
            optimiser.zero_grad()
            (loss + decay * sum(one.penalty() for one in trainees.values())).backward()
            optimiser.step()
            rates.step()
    with torch.no_grad():
        for parameter in parameters:
            parameter.requires_grad_(False)
        return {kind: one.scorer() for kind, one in trainees.items()}
