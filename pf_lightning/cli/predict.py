"""Label photos from one person's saved state, which is left unchanged."""

import json
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from pf_lightning.cli.states import parse_call, state_parser
from pf_lightning.core.errors import InputError
from pf_lightning.files.folders import require_free
from pf_lightning.files.spreadsheet import require_table_name, write_table
from pf_lightning.files.terminal import print_table, say
from pf_lightning.personalizer import Community, Personalizer, Suggestions
from pf_lightning.personalizer.batches import find_photos, predict_files
from pf_lightning.personalizer.inputs import check_top_k, checked_time
from pf_lightning.personalizer.recipe import Options, without_community


def main(arguments: list[str]) -> int:
    parser = state_parser("predict", __doc__, "photos or folders of photos", data=("skip_bad_photos", "all_problems"))
    add = parser.add_argument
    add("--top_k", type=int, default=3, help="Suggestions a photo.")
    add("--eaten_at", type=str | None, help="When these photos were eaten, as '2024-01-31 12:30'; else from EXIF.")
    add("--out", type=str | None, help="Write this .csv, .tsv or .xlsx file instead of printing a table.")
    add("--overwrite", action="store_true", help="Replace --out if it exists.")
    add("--skip_bad_photos", type=bool, default=False, help="The same as --data.skip_bad_photos.")
    add("--community", type=str | None, help="A saved Community, whose records help.")
    add("--contributor", type=str | None, help="This person's id in it, if they have contributed.")
    call = parse_call(parser, arguments)
    options = call.options
    check_top_k(options.top_k)
    eaten_at = checked_time(options.eaten_at)
    if not call.paths:
        raise InputError("no photos: give files or folders after the state, as in: predict me.pf photos/")
    if options.contributor is not None and options.community is None:
        raise InputError("`contributor` is this person's id in a community: give that as `community`")
    out = None if options.out is None else Path(options.out).expanduser()
    if out is not None:
        if out.resolve() == Path(call.state).expanduser().resolve():
            raise InputError(f"`out` {out} is the state itself")
        require_table_name(out)
        require_free(out, options.overwrite)

    skipping = options.skip_bad_photos or options.data.skip_bad_photos
    photos, skipped = find_photos(call.paths, skipping, options.data.all_problems)
    configs = call.configs if options.community is None else without_community(call.configs)
    me = Personalizer.load(call.state, configs, **call.method_options)
    if options.community is not None:
        community = Community.load(options.community, encoder=me.embedder.encoder, device=options.device)
        shared = call.method_options | Options(community=community, contributor=options.contributor)
        me = Personalizer.load(call.state, configs, **shared)
    answers = predict_files(me, photos, options.top_k, eaten_at)
    if out is None:
        table = _table([photo.path for photo in photos], answers, " + ".join)
        print_table(list(table), zip(*(map(_shown, cells) for cells in table.values()), strict=True))
    else:
        import pandas as pd  # A printed answer should not wait for it.

        require_free(out, options.overwrite)  # again, as labelling may have taken long
        # A diary's relative paths start at its own folder, so only whole ones hold wherever the table is put.
        paths = [photo.path.parent.resolve() / photo.path.name for photo in photos]
        write_table(out, pd.DataFrame(_table(paths, answers, partial(json.dumps, ensure_ascii=False))))
        say(f"{out}: {len(photos)} photos labelled, {skipped} skipped")
    return 0


def _table(
    photos: Sequence[Path], answers: Sequence[Suggestions], spell: Callable[[Sequence[str]], str]
) -> dict[str, list[object]]:
    """Each column's cells. A classifier that is not calibrated has no columns of probabilities."""
    rows, coded = [], any(suggestion.code for suggestions in answers for suggestion in suggestions)
    for photo, suggestions in zip(photos, answers, strict=True):
        row: dict[str, object] = {"image": os.fsencode(photo).decode(errors="backslashreplace"), "label": ""}
        for place, suggestion in enumerate(suggestions, 1):
            suffix = f"_{place}" if place > 1 else ""
            row |= {f"label{suffix}": suggestion.label, f"probability{suffix}": suggestion.probability}
            if coded:
                row |= {f"food_code{suffix}": suggestion.code or "", f"food_name{suffix}": suggestion.name or ""}
        rows.append(row | {"unknown": suggestions.unknown, "foods": spell(suggestions.meal)})
    columns = {name: [row.get(name) for row in rows] for name in max(rows, key=len)}
    return {name: cells for name, cells in columns.items() if any(cell is not None for cell in cells)}


def _shown(cell: object) -> object:
    return f"{cell:.1%}" if isinstance(cell, float) else "" if cell is None else cell
