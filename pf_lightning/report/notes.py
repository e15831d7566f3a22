"""What a reader must know before trusting a table."""

from collections.abc import Iterator

from pf_lightning.files.terminal import counted, listed
from pf_lightning.report.comparison import Comparison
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
    affected: dict[str, list[str]] = {}
    for run in comparison.runs:
        for flaw in _flaws(run, comparison):
            affected.setdefault(flaw, []).append(run.name)
    return notes + [f"{', '.join(names)}: {flaw}" for flaw, names in affected.items()]


def baseline_notes(comparison: Comparison) -> list[str]:
    """Which baseline each run was paired with."""
    name = comparison.baseline
    if not any(row.is_baseline for row in comparison.rows):
        return [f"No run on this diary has a frozen {name}, so there are no paired differences."]
    users: dict[NamedRun | None, dict[NamedRun, None]] = {}
    for row in comparison.rows:
        if not row.is_baseline:
            users.setdefault(row.baseline.run if row.baseline else None, {})[row.run] = None
    notes = []
    for source, runs in users.items():
        names = ", ".join(run.name for run in runs)
        if source is None:
            notes.append(f"{names}: no person in common with a frozen {name}, so no paired difference.")
            continue
        whose = "" if len(users) == 1 else f" for {names}"
        notes.append(f"The baseline{whose} is the frozen {name} in run {source.name} ({source.summary.encoder}).")
        if others := [run.name for run in runs if not run.seems_to_share_encoder(source)]:
            notes.append(f"{', '.join(others)}: the baseline has another encoder, and the difference includes that.")
    if any(row.difference and row.difference.people == 1 for row in comparison.rows):
        notes.append("A difference on one person has no interval.")
    return notes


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
            "Its first-time, repeat and difference columns cover only the records that it scored."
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
