"""Describe a diary, or list all its problems, without running anything."""

from pf_lightning.data.description import PERSON_COLUMNS, describe_diary, describe_people
from pf_lightning.data.diary import read_diary
from pf_lightning.parsing import command_parser
from pf_lightning.terminal import print_table, say


def main(arguments: list[str]) -> int:
    parser = command_parser("check", __doc__)
    add = parser.add_argument
    add("diary", help="A CSV, TSV or .xlsx file, or a folder with one such file a person.")
    add("--data.root", type=str | None, help="The folder that relative image paths start from, if not the diary's.")
    add("--data.people", type=list[str] | str | None, help="Read only these, as in '[p01, p02]'.")
    add("--data.columns", type=dict[str, str] | None, help="The file's column names, as in '{image: file}'.")
    add("--data.day_first", type=bool | None, help="Whether 01/02/2024 is in February.")
    add("--data.skip_bad_photos", type=bool, default=False, help="Leave out records whose photo cannot be read.")
    add("--data.max_records", type=int | None, help="Keep only each person's first records.")
    options = parser.parse(arguments)
    diary = read_diary(options.diary, **vars(options.data))
    print_table(PERSON_COLUMNS, describe_people(diary))
    say("\n".join(["", *describe_diary(diary)]))
    return 0
