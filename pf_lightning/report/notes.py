"""What a reader must know before trusting a table."""

from collections.abc import Iterable, Iterator

from pf_lightning.report.comparison import Comparison
from pf_lightning.report.runs import NamedRun

_NAMES_SHOWN = 8


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count} {one if count == 1 else many or one + 's'}"


def listed(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    more = len(unique) - _NAMES_SHOWN
    return ", ".join(unique[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def cautions(comparison: Comparison) -> list[str]:
    notes = []
    if any(run.synthetic for run in comparison.runs):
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
        notes.append(f"The baseline{whose} is the frozen {name} in run {source.name} ({source.encoder}).")
        if others := [run.name for run in runs if not run.shares_encoder(source)]:
            notes.append(f"{', '.join(others)}: the baseline has another encoder, and the difference includes that.")
    if any(row.difference and row.difference.people == 1 for row in comparison.rows):
        notes.append("A difference on one person has no interval.")
    return notes


def _flaws(run: NamedRun, comparison: Comparison) -> Iterator[str]:
    if run.failed:
        yield (
            f"INCOMPLETE. {len(run.failed)} of {counted(len(run.patterns), 'person', 'people')} failed "
            f"({listed(run.failed)}), and are in none of its figures."
        )
    if _is_cut_short(run, comparison):
        yield (
            f"CUT SHORT, at t={run.predictions['step'].max()} or earlier. "
            "Its first-time, repeat and difference columns cover only the records that it scored."
        )
    if run.skipped_records:
        yield f"{counted(run.skipped_records, 'record')} skipped for an unreadable photo."
    if run.repeated_photos:
        yield f"{counted(run.repeated_photos, 'record')} with a photo that the person had logged; each is a miss."


def _is_cut_short(run: NamedRun, comparison: Comparison) -> bool:
    if not run.failed:
        return len(run.predictions) < run.records * len(run.candidates)
    # The diary's total includes the people who failed, so only another run can tell.
    own = run.predictions.groupby("person")["step"].max().to_dict()
    return any(length > own.get(person, length) for row in comparison.rows for person, length in row.lengths.items())
