"""Holidays from a text file with a date on each line."""

import re
from collections.abc import Iterable
from datetime import date
from pathlib import Path

import chardet

from pipeline.core.errors import InputError

MAX_BYTES = 2**20
DATE = re.compile(r"(?<![\d./-])(\d{4}|\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d?)(?![\d/])")
ADVICE = "Write one date on each line, like 2025-12-24; a name may stand beside it."


def with_files_read(holidays: Iterable[object]) -> list[str]:
    """Return codes and dates, with each file's dates in its place, so that nothing later needs the file."""
    names = [str(one).removesuffix(" 00:00:00") for one in holidays]
    return [day for name in names for day in (read_dates(Path(name)) if _is_a_file(name) else [name])]


def _is_a_file(name: str) -> bool:
    return Path(name).is_file() or bool(Path(name).suffix[1:].isalpha())


def read_dates(path: Path, name: str = "") -> list[str]:
    """Return the dates in ISO form. Lines without a digit, comments and a title are passed over."""
    name = name or path.name
    lines: list[tuple[int, tuple[str, ...]]] = []
    for number, line in enumerate(_text(path, name).splitlines(), 1):
        found = DATE.findall(line := "" if line.lstrip('"\ufeff ').startswith("#") else line)
        if len({one[::2] + one[3:] for one in found}) > 1 or (
            not found and _may_be_a_date(line, after_one=bool(lines))
        ):
            raise InputError(f"{name}, line {number}: cannot read {line.strip()[:60]!r} as one date. {ADVICE}")
        lines += [(number, found[0])] if found else []
    if not lines:
        raise InputError(f"{name} holds no dates. {ADVICE}")
    unclear = [parts for _, parts in lines if len(parts[0]) < 4 and parts[1] != "."]
    day_first, month_first = (any(int(parts[at]) > 12 for parts in unclear) for at in (0, 2))
    if unclear and day_first == month_first:
        raise InputError(f"{name} does not show whether its dates begin with the day or the month. {ADVICE}")
    return sorted({_day(parts, month_first, f"{name}, line {number}") for number, parts in lines})


def _may_be_a_date(line: str, *, after_one: bool) -> bool:
    """A title may name a year, but no day."""
    return bool(re.search(r"\d", line if after_one else re.sub(r"\b\d{4}\b", "", line)))


def _day(parts: tuple[str, ...], month_first: bool, where: str) -> str:
    first, mark, second, last = parts
    year, month, day = (first, second, last) if len(first) == 4 else (last, second, first)
    if month_first and len(first) < 4 and mark != ".":
        month, day = day, month
    try:
        return str(date.fromisoformat(f"{year}-{month:0>2}-{day:0>2}"))
    except ValueError:
        raise InputError(f"{where}: cannot read {mark.join((first, second, last))!r} as a day. {ADVICE}") from None


def _text(path: Path, name: str) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot open the holidays in {name}: {error.strerror}.", option="holidays") from None
    if len(data) > MAX_BYTES or not (encoding := chardet.detect(data)["encoding"]):
        raise InputError(f"{name} is not a short text file. Save it as CSV. {ADVICE}")
    return data.decode(encoding, "replace")
