"""What a business calls the log's activities, columns and values. They are for readers; all else uses the log's own."""

import re
from collections.abc import Iterable
from functools import cached_property

from pydantic import BaseModel


class Names(BaseModel, frozen=True):
    """From a name in the log to its business name. One that stands for itself is kept whole in phrases."""

    activities: dict[str, str] = {}
    columns: dict[str, str] = {}
    values: dict[str, dict[str, str]] = {}
    """By column."""

    def activity(self, name: str) -> str:
        return self.activities.get(name, name)

    def route(self, activities: Iterable[str]) -> list[str]:
        return [self.activity(name) for name in activities]

    def column(self, name: str) -> str:
        return self.columns.get(name, name)

    def value(self, column: str | None, text: str) -> str:
        """Without a column, the value is an activity."""
        return self.activity(text) if column is None else self.values.get(column, {}).get(text, text)

    def within(self, phrase: str) -> str:
        """Translate a phrase that was stored as text, such as a KPI's title: whole names, the longest first.

        Where a name's kind is known, use the other methods. Here, one that could be a figure or that is both a column
        and an activity stays as it is.
        """
        if not self._phrases:
            return phrase
        return self._pattern.sub(lambda found: self._phrases[found[0]], phrase)

    @cached_property
    def _phrases(self) -> dict[str, str]:
        both = {name: name for name in self.activities.keys() & self.columns.keys()}
        pairs = {
            f"{column} = {text}": f"{self.column(column)} = {named}"
            for column, values in self.values.items()
            for text, named in values.items()
        }
        phrases = self.activities | self.columns | both | pairs
        return {text: named for text, named in phrases.items() if re.search(r"[^\d\s.,%-]", text)}

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        longest_first = sorted(self._phrases, key=len, reverse=True)
        return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w|[.,]\d)")


AS_IN_THE_LOG = Names()
