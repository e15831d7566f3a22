"""What the person's photos say of each food being on the plate, whatever else is on it."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pf_lightning.classifiers.base import Query
from pf_lightning.classifiers.personal.background import Background
from pf_lightning.classifiers.personal.photos import cosines_among
from pf_lightning.classifiers.personal.support import Columns, Support
from pf_lightning.core.memory import Memory

# The fitted weights depend on these.
_LATEST_ROWS = 500
_RIDGE, _FIRM_RIDGE, _LINEAR_RIDGE = 0.2, 1.0, 0.5
_VOTE_SHARPNESS, _REGION_SHARPNESS = 8, 10
_PRIOR_PAIRS = 1.0
_USUAL_LINE, _NEWTON_STEPS = (6.0, -3.5), 4


@dataclass(frozen=True)
class Contrast:
    """A score of each food on the person's photos, and on the new one in the last row."""

    scores: Tensor
    shown: Tensor

    def columns(self, name: str) -> dict[str, Tensor]:
        """How far the new score stands out from photos without the food, and how well that told its photos before."""
        earlier, absent = self.scores[:-1], 1 - self.shown
        without = (earlier * absent).sum(0) / (absent.sum(0) + 0.5)
        spread = (((earlier - without).square() * absent).sum(0) + earlier.var(correction=0) + 1e-4) / (
            absent.sum(0) + 1
        )
        standing = ((self.scores[-1] - without) / spread.sqrt()).asinh()
        telling = (((earlier - without) * self.shown).sum(0) / (self.shown.sum(0) + 0.5) / spread.sqrt()).asinh()
        return {f"{name}.standing": standing, f"{name}.telling": telling, f"{name}.told": standing * telling.tanh()}


class Plates:
    """A photo beside the person's photos, each with all of its foods. Only the shortlisted foods are weighed.

    Attributes:
        shown: (photos, foods): 1 where the photo showed the food.
        columns: Evidence on each food that does not depend on its name.
        overall: Evidence on the photo as a whole.
    """

    def __init__(self, query: Query, memory: Memory, support: Support) -> None:
        photos = np.array(memory.photos)
        chosen = np.union1d(photos[support.records], photos[-_LATEST_ROWS:])
        rows = np.flatnonzero(np.isin(photos, chosen))
        every_food = torch.zeros(len(chosen), len(memory.labels))
        every_food.numpy()[np.searchsorted(chosen, photos[rows]), memory.foods.numpy()[rows]] = 1
        self.shown, sizes = every_food[:, support.foods], every_food.sum(1)
        firsts = np.searchsorted(photos, chosen)
        wholes = torch.cat([memory.features[firsts], query.feature[None]])
        look, looks = query.look, memory.looks(query.feature, query.look).features[firsts]
        self.looks = torch.cat([looks, look[None]])
        regions = [*(memory.regions[row] for row in firsts), query.regions]
        count = max((len(own) - 1 for own in regions if own is not None), default=1)
        self.parts = torch.stack(
            [
                whole.expand(count, -1) if own is None else own[1:]
                for own, whole in zip(regions, self.looks, strict=True)
            ]
        )
        parts = self.parts - self.parts.flatten(0, 1).mean(0)
        F.normalize(parts, dim=2, out=parts)  # Megabytes, so a copy costs more than the arithmetic.

        gram, of_parts = cosines_among(self.looks - self.looks.mean(0)), F.normalize(parts.sum(1))
        gram_of_parts, gram_of_wholes = of_parts @ of_parts.T, cosines_among(wholes - wholes.mean(0))
        fit = _regression(gram, torch.cat([self.shown, sizes[:, None]], 1), _RIDGE)
        parts_fit = _regression(gram_of_parts, self.shown, _RIDGE)
        columns = {
            **_track_record((fit[:, :-1] + parts_fit) / 2, self.shown),
            "meal.fit": fit[-1, :-1],
            "meal.firm_fit": _regression(gram, self.shown, _FIRM_RIDGE, every_photo=False),
            "meal.whole_fit": _regression(gram_of_wholes, self.shown, _RIDGE, every_photo=False),
            "meal.parts_fit": parts_fit[-1],
            **Contrast(fit[:, :-1], self.shown).columns("meal.fit"),
            **self._neighbours(gram[-1, :-1]),
            **self._regions(parts, of_parts[:-1], gram_of_parts[:-1, :-1]),
        }
        self.columns = {name: values.numpy() for name, values in columns.items()}
        self.overall: Columns = {
            "meal.size": np.log(float(fit[-1, -1].clamp(min=0.5))),
            "meal.history": np.log(min(len(chosen), _LATEST_ROWS // 2)),
            "meal.has_regions": float(np.mean([own is not None for own in regions])),
        }

    def evidence(self, alone: np.ndarray, names: Tensor | None, background: Background | None) -> Columns:
        """For each food, given its probability of being `alone` in the photo, and its name's vector."""
        columns = self.columns | {"meal.alone": alone, "meal.log_alone": np.log(alone + 1e-4)}
        if names is not None and background is not None:
            columns |= self._names(names, background)
        likely = (columns["meal.fit"] + columns["meal.parts_fit"]).clip(0, 2) / 2
        for name in ("meal.fit", "meal.parts_fit", "meal.log_alone", "meal.best_region"):
            columns[f"{name}.behind"] = columns[name] - columns[name].max()
        columns["meal.place"] = np.log1p(np.argsort(np.argsort(-likely, kind="stable"))) - self.overall["meal.size"]
        return {**columns, **self._company(likely), **self.overall}

    def _neighbours(self, cosines: Tensor) -> dict[str, Tensor]:
        shown, votes = self.shown, (_VOTE_SHARPNESS * cosines).softmax(0)
        nearest = torch.where(shown > 0, cosines[:, None], -1).amax(0)
        return {
            "meal.nearest": nearest,
            "meal.nearest_lead": nearest - torch.where(shown > 0, 0, cosines[:, None]).amax(0),
            "meal.vote": votes @ shown,
            "meal.average": cosines @ shown / shown.sum(0),
            "meal.share": shown.mean(0).log(),
            "meal.rarity": 1 / shown.sum(0),
        }

    def _regions(self, parts: Tensor, earlier: Tensor, gram: Tensor) -> dict[str, Tensor]:
        """A food takes up part of a plate, so each is sought in the region that suits it best."""
        root = torch.linalg.cholesky(gram + _LINEAR_RIDGE * torch.eye(len(earlier)))
        directions = earlier.T @ torch.cholesky_solve(self.shown - self.shown.mean(0), root)
        where = (parts[:-1] @ (_REGION_SHARPNESS * F.normalize(directions, dim=0))).softmax(1) * self.shown[:, None]
        typical = F.normalize(where.flatten(0, 1).T @ parts[:-1].flatten(0, 1))
        likeness = (parts @ typical.T).amax(1)
        return {
            "meal.best_region": (parts[-1] @ directions).amax(0),
            "meal.typical_region": likeness[-1],
            "meal.typical_lead": likeness[-1] - likeness[:-1].mean(0),
        }

    def _names(self, names: Tensor, background: Background) -> dict[str, np.ndarray]:
        """Only against the person's other photos, since how well names fit at all differs between cuisines."""
        columns, distinct = dict[str, Tensor](), (names - background.centre).T
        for name, scores in (
            ("meal.name", self.looks @ distinct),
            ("meal.name_in_region", (self.parts @ distinct).amax(1)),
        ):
            columns |= Contrast(background.scale * (scores - scores[:-1].mean(0)), self.shown).columns(name)
        return {name: values.numpy() for name, values in columns.items()}

    def _company(self, likely: np.ndarray) -> dict[str, np.ndarray]:
        """Whether the other likely foods go with this one, or rule it out, as one kind of rice does another."""
        shown = self.shown.numpy()
        together, counts = shown.T @ shown, shown.sum(0)
        lift = np.log((together + _PRIOR_PAIRS) / (np.outer(counts, counts) / len(shown) + _PRIOR_PAIRS))
        others = likely * (1 - np.eye(len(likely)))
        return {
            "meal.company": (others * lift).sum(1),
            "meal.strangers": (others * (together == 0)).max(1),
            "meal.best_companion": (others * together / (counts + 1)).max(1),
        }


def best_size(probabilities: np.ndarray, elsewhere: float) -> int:
    """How many of the likeliest foods give the best expected F1. `elsewhere` is the chance of any other food."""
    found = np.sort(probabilities)[::-1].cumsum()
    return 1 + int((found / (np.arange(1, len(found) + 1) + found[-1] + elsewhere)).argmax())


def _track_record(scores: Tensor, shown: Tensor) -> dict[str, Tensor]:
    """The last row's log odds, judged by how such scores fared on this person's photos. Some people omit foods."""
    rows, usual = F.pad(scores[..., None], (0, 1), value=1), torch.tensor(_USUAL_LINE)
    earlier, line = rows[:-1].flatten(0, 1), usual
    for _ in range(_NEWTON_STEPS):
        chances = (earlier @ line).sigmoid()
        curvature = (earlier.T * (chances * (1 - chances) + 1e-3)) @ earlier + torch.eye(2)
        line = line + torch.linalg.solve(curvature, earlier.T @ (shown.flatten() - chances) + usual - line)
    best_was_right = (shown.gather(1, scores[:-1].argmax(1, keepdim=True)).sum() + 1) / (len(shown) + 2)
    return {"meal.odds": (rows[-1] @ line).clamp(-8, 8), "meal.skill": best_was_right.logit().expand(shown.shape[1])}


def _regression(cosines: Tensor, targets: Tensor, ridge: float, every_photo: bool = True) -> Tensor:
    """Kernel ridge regression's answer for each photo left out, the new one last; or just for the new one."""
    kernel, mean = (cosines.exp() - 1) / np.expm1(1), targets.mean(0)
    root = torch.linalg.cholesky(kernel[:-1, :-1] + ridge * torch.eye(len(targets)))
    if not every_photo:
        return torch.cholesky_solve(kernel[:-1, -1:], root)[:, 0] @ (targets - mean) + mean
    inverse = torch.cholesky_inverse(root)
    weights = inverse @ (targets - mean)
    left_out = targets - weights / inverse.diagonal()[:, None]
    return torch.cat([left_out, (kernel[-1, :-1] @ weights + mean)[None]])
