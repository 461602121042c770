"""Rows with too many cells, because a separator stands unquoted in some text: Bolt|M8."""

import re
from collections import Counter

MAX_ROWS = 20_000
"""More are too slow to mend, and mean that the export is wrong."""


def mend_rows(wide: dict[int, list[str]], regular: list[list[str]], width: int, separator: str) -> dict[int, list[str]]:
    """Return the rows in which one way of joining cells fits the columns better than any other."""
    regular = [[cell.strip() for cell in row[:width]] for row in regular if len(row) >= width]
    if not regular or len(wide) > MAX_ROWS:
        return {}
    values = [set(column) for column in zip(*regular, strict=True)]
    kinds = [set(map(_kind, column)) for column in values]

    def fit(row: tuple[str, ...]) -> int:
        """Count the cells whose values their columns hold, or return -1 if one is of a kind that its column lacks."""
        cells = [cell.strip() for cell in row]
        if any(_kind(cell) not in known | {"empty"} for cell, known in zip(cells, kinds, strict=True)):
            return -1
        return sum(cell in known for cell, known in zip(cells, values, strict=True))

    mended = {}
    for number, row in wide.items():
        extra = len(row) - width
        ways = {
            (*row[:at], separator.join(row[at : at + extra + 1]), *row[at + extra + 1 :]) for at in range(width - 1)
        }
        ways.add((*row[: width - 1], separator.join(row[width - 1 :]).rstrip(separator)))
        (best, score), *others = Counter({way: fit(way) for way in ways}).most_common(2)
        if score >= 0 and all(score > other for _, other in others):
            mended[number] = list(best)
    return mended


def _kind(cell: str) -> str:
    if not cell:
        return "empty"
    if re.fullmatch(r"[-+]?\d+([.,]\d+)?", cell):
        return "number"
    return "time" if re.fullmatch(r"\d{1,4}[-/.:]\d{1,2}[-/.:][-+\d:./TZ APM]+", cell) else "text"
