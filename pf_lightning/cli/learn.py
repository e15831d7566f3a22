"""Teach one person's diary to their saved state, which is made if it is missing. No meal is learnt twice."""

from dataclasses import replace

from pf_lightning.cli.states import parse_call, state_parser
from pf_lightning.core.errors import InputError
from pf_lightning.data.description import describe_reading
from pf_lightning.data.diary import read_diary
from pf_lightning.data.options import DataOptions
from pf_lightning.files.terminal import counted, say
from pf_lightning.personalizer import Personalizer
from pf_lightning.personalizer.batches import only_pattern
from pf_lightning.personalizer.recipe import without_community


def main(arguments: list[str]) -> int:
    parser = state_parser("learn", __doc__, "their diary")
    parser.add_argument("--restore_forgotten", action="store_true", help="Also learn the meals that were forgotten.")
    call = parse_call(parser, arguments)
    data = DataOptions(**call.options.data.as_dict())
    if len(call.paths) > 1 or not (call.paths or data.path):
        raise InputError("give one state and one diary, as in: learn me.pf --data.path diary.csv")
    diary = read_diary(replace(data, path=call.paths[0]) if call.paths else data)
    pattern = only_pattern(diary)
    say(describe_reading(diary))
    with Personalizer.editing(call.state, without_community(call.configs), **call.method_options) as me:
        lesson = me.learn_diary(pattern, call.options.restore_forgotten)
    for line in diary.skipped:
        say(f"skipped {line}", stderr=True)
    counts = f"{lesson.added} new, {lesson.known} learnt before, {len(diary.skipped)} skipped"
    if lesson.unlabelled:
        counts += f", {lesson.unlabelled} with no label"
    if lesson.forgotten:
        counts += f", {lesson.forgotten} forgotten (--restore_forgotten learns them again)"
    total = f"{call.state} holds {counted(len(me.records()), 'record')} under {me.method}: {counts}"
    say("\n".join([*lesson.lines, total]))
    return 0
