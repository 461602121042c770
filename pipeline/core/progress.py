"""How long work reports on itself."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

Step = TypeVar("Step")

Progress = Callable[[str, float], None]
"""Called with a stage that a user can read, and the share of the work done, from 0 to 1."""


def silent(stage: str, done: float) -> None:
    """Report to nobody."""


def within(progress: Progress, start: float, end: float) -> Progress:
    """Return the progress of a step that spans `start` to `end` of the whole."""
    return lambda stage, done: progress(stage, start + (end - start) * done)


def shares(steps: Collection[Step], progress: Progress) -> Iterator[tuple[Step, Progress]]:
    """Pair each step with an equal share of the progress."""
    for number, step in enumerate(steps):
        yield step, within(progress, number / len(steps), (number + 1) / len(steps))
