"""What a reader must know before trusting a table."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from pf_lightning.files.terminal import counted, listed
from pf_lightning.report.comparison import Comparison
from pf_lightning.report.rows import Row
from pf_lightning.report.runs import NamedRun


def cautions(comparison: Comparison) -> list[str]:
    notes = []
    if any(run.summary.diary.synthetic for run in comparison.runs):
        notes.append("The diary is synthetic: drawn plates, not photos of food.")
    if len(comparison.blocks) > 1:
        notes.append(
            "Means over different people are not comparable: compare rows within one group of people, "
            "or by their paired differences."
        )
    if any(len(set(row.lengths.values())) > 1 for row in comparison.rows):
        notes.append("People have different numbers of records: n counts those who reach a step, where not all do.")
    affected: dict[str, dict[str, None]] = {}
    flaws = {run: list(_flaws(run, comparison)) for run in comparison.runs}
    for row in comparison.rows:
        for flaw in (flaw for run in row.runs for flaw in flaws[run]):
            affected.setdefault(flaw, {})[row.name] = None
    return notes + [f"{_some_of(names, comparison.rows, 'Every run')}: {flaw}" for flaw, names in affected.items()]


def run_notes(rows: Sequence[Row]) -> list[str]:
    """Each run's encoder, and its update with every way in which that was reduced."""
    notes = []
    for part in ("encoder", "update"):
        users: dict[str, dict[str, None]] = {}
        for row in rows:
            users.setdefault(getattr(row.run.summary, part), {})[row.name] = None
        notes += [f"{part.title()} of {_some_of(names, rows, 'every run')}: {text}." for text, names in users.items()]
    return notes


def baseline_notes(comparison: Comparison) -> list[str]:
    """Which baseline each row was paired with."""
    if not comparison.baselines:
        return ["No run on this diary has the baseline, by default a frozen 1nn, so there are no paired differences."]
    gaps, notes = comparison.differences, []
    users: dict[Row, list[Row]] = {}
    for row, gap in gaps.items():
        users.setdefault(gap.baseline, []).append(row)
    sources = {source.name for source in users}
    if len(sources) == 1 < len(users) and all(row.method == gap.baseline.method for row, gap in gaps.items()):
        notes.append(f"Each row's baseline is the same method in {sources.pop()}.")
    else:
        for source, rows in users.items():
            whose = f" for {_names(rows) if len(sources) == len(users) else listed(row.label for row in rows)}"
            notes.append(f"The baseline{whose * (len(users) > 1)} is {source.label}.")
    if alone := [row for row in comparison.rows if row not in gaps and row not in comparison.baselines]:
        notes.append(f"{_names(alone)}: no person in common with the baseline, so no paired difference.")
    pairs = [(row, gap.baseline.run) for row, gap in comparison.differences.items()]
    for what, rows in {
        "has another encoder": [row for row, other in pairs if not row.run.seems_to_share_encoder(other)],
        "was given other labels": [row for row, other in pairs if row.run.summary.feedback != other.summary.feedback],
    }.items():
        notes += [f"{_names(rows)}: the baseline {what}, and the difference includes that."] * bool(rows)
    if not all(gap.is_tested for gap in comparison.differences.values()):
        notes.append("A difference on one person, or the very same on each, has no interval.")
    return notes


def _names(rows: Iterable[Row]) -> str:
    return ", ".join(dict.fromkeys(row.name for row in rows))


def _some_of(names: Collection[str], rows: Sequence[Row], everyone: str) -> str:
    return everyone if 1 < len(names) == len({row.name for row in rows}) else ", ".join(names)


def _flaws(run: NamedRun, comparison: Comparison) -> Iterator[str]:
    diary, failed = run.summary.diary, run.summary.failed
    if failed:
        yield (
            f"INCOMPLETE. {len(failed)} of {counted(len(diary.patterns), 'person', 'people')} failed "
            f"({listed(failed)}), and are in none of its figures."
        )
    if _is_cut_short(run, comparison):
        yield (
            f"CUT SHORT, at t={run.predictions['step'].max()} or earlier. "
            "Its difference and further figures cover only the records that it scored."
        )
    if diary.skipped_records:
        yield f"{counted(diary.skipped_records, 'record')} skipped for an unreadable photo."
    yield from diary.unscored()
    yield from run.summary.conditions()
    scored = run.predictions.groupby("person", sort=False)["f1"].count()
    if unscored := scored.index[scored == 0].tolist():
        yield f"No record of {listed(unscored)} was scored, so they are in none of its figures."


def _is_cut_short(run: NamedRun, comparison: Comparison) -> bool:
    if not run.summary.failed:
        return len(run.predictions) < run.summary.diary.records * len(run.summary.methods)
    # The diary's total includes the people who failed, so only another run can tell.
    own = run.predictions.groupby("person")["step"].max().to_dict()
    return any(length > own.get(person, length) for row in comparison.rows for person, length in row.lengths.items())
