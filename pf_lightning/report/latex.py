"""A table's first grid as floats that each fit a paper's page."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from pf_lightning.core.labels import printable
from pf_lightning.report.table import Best, Grid, Table

_ESCAPES = str.maketrans(
    {special: "\\" + special for special in "&%$#_{}"}
    | {special: f"{{{special}}}" for special in "[]*-`"}  # Options of a line break, and ligatures.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "Δ": r"$\Delta$",
        "–": "--",
    }
)
# In characters and lines. A float this long is shrunk by up to a fifth on the small page of the article class.
_CELL_WIDTH, _NOTE_WIDTH, _PAGE_LINES = 34, 90, 66
_FIT_HEIGHT = r"\resizebox*{!}{\ifdim\totalheight>.93\textheight.93\textheight\else\totalheight\fi}"
_FIT_WIDTH = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
_MINUS = re.compile(r"(?<!\w)\{-\}(?=\d)")

Lines = tuple[str, int]
"""Some LaTeX, and how many lines it takes."""


def as_latex(table: Table) -> str:
    """A table that is too large is shrunk, and one that is much too long goes on in another float."""
    grid = table.grids[0]
    parts: list[tuple[bool, str, float]] = [(True, *lines) for lines in _body(grid)]
    parts += [(False, _escaped(note), len(note) / _NOTE_WIDTH) for note in (*table.cautions, *grid.footnotes)]
    pages: list[tuple[list[str], list[str]]] = []
    room = 0.0
    for is_row, text, height in parts:
        if height > room:
            pages.append(([], []))
            room = _PAGE_LINES
        pages[-1][0 if is_row else 1].append(text)
        room -= height
    floats = (_float(table.title + ", continued" * bool(number), grid, *page) for number, page in enumerate(pages))
    return "\n".join([r"% Needs \usepackage{booktabs,graphicx}.", *(line for lines in floats for line in lines), ""])


def _float(caption: str, grid: Grid, rows: Sequence[str], notes: Sequence[str]) -> Iterator[str]:
    yield from (r"\begin{table*}[tp]", rf"\caption{{{_escaped(caption)}}}", r"\smallskip\centering")
    yield _FIT_HEIGHT + r"{\begin{minipage}{\linewidth}\centering\footnotesize\setlength{\tabcolsep}{4pt}"
    if rows:
        yield _FIT_WIDTH + "{%"
        yield rf"\begin{{tabular}}{{{''.join('l' if column.is_text else 'r' for column in grid.columns)}}}"
        yield from (r"\toprule", " & ".join(map(_escaped, grid.header)) + r" \\", r"\midrule")
        yield from (rows[0].removeprefix("\\midrule\n"), *rows[1:], r"\bottomrule", r"\end{tabular}}")
    yield from (r"\par\smallskip\scriptsize\raggedright", *notes, r"\end{minipage}}", r"\end{table*}")


def _body(grid: Grid) -> Iterator[Lines]:
    for heading, rows in grid.sections:
        title = _escaped(textwrap.shorten(heading, _NOTE_WIDTH, placeholder=" ..."))
        opening = "\\midrule\n" + rf"\multicolumn{{{len(grid.columns)}}}{{l}}{{\emph{{{title}}}}} \\" + "\n"
        for number, row in enumerate(rows):
            cells, opens = [_cell(text) for text in row], bool(heading) and not number
            line = " & ".join(text for text, _ in cells) + r" \\"
            yield opening * opens + line, max(height for _, height in cells) + 2 * opens


def _cell(text: str) -> Lines:
    if isinstance(text, Best):
        return rf"\textbf{{{_escaped(text)}}}", 1
    lines = textwrap.wrap(printable(text), _CELL_WIDTH, break_on_hyphens=False)
    if len(lines) < 2:
        return _escaped(text), 1
    return r"\begin{tabular}[t]{@{}l@{}}" + r"\\\quad ".join(map(_escaped, lines)) + r"\end{tabular}", len(lines)


def _escaped(text: str) -> str:
    return _MINUS.sub("$-$", printable(text).translate(_ESCAPES))
