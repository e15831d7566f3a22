"""Writing a report's files over nothing but an earlier report's."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from pf_lightning.core.errors import InputError
from pf_lightning.files.atomic import write_file

# Hashes of the files that reports wrote here. A file that was edited since is the user's.
_LEDGER = ".report"


def refuse_foreign_files(out: Path, names: Sequence[str]) -> None:
    ours = _ledger(out)
    foreign = [name for name in (*names, _LEDGER) if (out / name).is_symlink()] or [
        name
        for name in names
        if (path := out / name).exists() and not (path.is_file() and _digest(path.read_bytes()) in ours)
    ]
    if foreign:
        raise InputError(
            f"{out} holds {', '.join(foreign)}, which no report wrote or which changed since: "
            "move that away, or choose another `out`"
        )


def write_files(out: Path, contents: Mapping[str, bytes], names: Sequence[str]) -> None:
    """An earlier report's file of one of these `names` is removed if this report has none."""
    # Recorded first, so that a report that was interrupted can be written again.
    digests = {*_ledger(out), *map(_digest, contents.values())}
    write_file(out / _LEDGER, b"\n".join(sorted(digests)))
    for name, content in contents.items():
        write_file(out / name, content)
    for name in set(names) - contents.keys():
        (out / name).unlink(missing_ok=True)


def _ledger(out: Path) -> list[bytes]:
    return (out / _LEDGER).read_bytes().split() if (out / _LEDGER).is_file() else []


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
