"""What a column's name suggests. A name only raises a question, which the column's data must then answer."""

import re
from enum import Enum

PAST_WORDS = {
    *("closed", "resolved", "ended", "finished", "completed", "cancelled", "canceled", "breached", "overdue"),
    *("outcome", "variant", "breach", "throughput"),
}
STAGE_WORDS = {"status", "state", "phase", "stage", "result", "duration"}
OF_THE_CASE = {"case", "final", "last", "end", "current"}
"""With one of these, such a word is about the case itself, unlike a marital status or the state in an address."""
END_WORDS = {"close", "closing", "closure", "resolution", "final", "last", "end", "enddate", "complete"}
PLAN_WORDS = {
    *("planned", "plan", "due", "deadline", "target", "expected", "promised", "requested", "initial", "name"),
    *("estimated", "estimate", "scheduled"),
}
ID_WORDS = {"id", "key", "number", "nr", "no", "order", "index", "instance", "unnamed"}


class Hint(Enum):
    """How strongly a name suggests that its column describes how the case ended."""

    NONE = 0
    VAGUE = 1
    """Such as State or End customer, whose words have everyday meanings too."""
    PLAIN = 2
    """Such as closed_code or caseStatus."""


def words_in(name: str) -> set[str]:
    words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}
    return words | {word.removeprefix("is") for word in words}


def names_a_plan(name: str) -> bool:
    return bool(words_in(name) & PLAN_WORDS)


def names_an_id(name: str) -> bool:
    return bool(words_in(name) & ID_WORDS)


def hint_in(name: str) -> Hint:
    words = words_in(name)
    if words & PLAN_WORDS:
        return Hint.NONE
    if words & PAST_WORDS or (words & STAGE_WORDS and words & OF_THE_CASE):
        return Hint.PLAIN
    return Hint.VAGUE if words & (STAGE_WORDS | END_WORDS) else Hint.NONE
