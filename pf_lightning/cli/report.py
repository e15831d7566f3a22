"""Merge runs into a table, a figure and an HTML page."""

from pathlib import Path

from pf_lightning.learning.parser import Parser


def main(arguments: list[str]) -> int:
    parser = Parser.of("report", __doc__)
    add = parser.add_argument
    add("folders", nargs="+", metavar="DIR", help="Run folders, or folders with runs anywhere below them.")
    add("--out", help="By default a new folder under reports/. Only an earlier report's files are replaced.")
    add("--baseline", help="The method, run or folder that differences are taken from. By default a frozen 1nn.")
    add("--names", type=dict[str, str], help="What to call methods and runs, as in '{1nn: 1-NN, supcon: Ours}'.")
    add("--rows", nargs="+", metavar="NAME", help="The methods and runs to show, in order. * matches anything.")
    add("--columns", nargs="+", metavar="NAME", help="Those of the first table, as in: run steps top5 difference p.")
    add("--note", default="", help="A line to print on every form of the table.")
    add("--person", help="Whose timeline the page shows. By default the person with the median accuracy.")
    add("--method", help="Whose predictions the timeline shows. By default the most accurate method's.")
    add("--photos", type=bool, default=True, help="false leaves the photos out, for a page that will be shared.")
    options = parser.parse(arguments)

    from pf_lightning.report import write_report

    write_report(
        [Path(folder).expanduser() for folder in options.folders],
        None if options.out is None else Path(options.out).expanduser(),
        options.note,
        baseline=options.baseline,
        names=options.names,
        rows=options.rows or (),
        columns=options.columns or (),
        person=options.person,
        method=options.method,
        photos=options.photos,
    )
    return 0
