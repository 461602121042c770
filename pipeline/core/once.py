"""Work that is done once for a value, like a cached property that takes arguments."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from threading import RLock
from typing import Any, TypeVar, cast

Work = TypeVar("Work", bound=Callable[..., Any])


@dataclass(eq=False)
class _Entry:
    arguments: tuple[Any, ...]
    results: list[Any] = field(default_factory=list)
    lock: RLock = field(default_factory=RLock)


class _Entries(dict[Callable[..., Any], list[_Entry]]):
    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A copy of the value starts afresh."""
        return type(self), ()


def once(work: Work) -> Work:
    """Keep a function's results on its first argument, which must never change, so that they go when it does.

    The other positional arguments are compared with ==; keywords, such as `progress`, do not count. A second thread
    waits for the first one's result. A result must not refer back to the first argument, or neither is freed promptly.
    """

    @wraps(work)
    def shared(value: object, /, *arguments: object, **keywords: object) -> object:
        entries = vars(value).setdefault("_once", _Entries()).setdefault(work, [])
        if not any(entry.arguments == arguments for entry in entries):
            entries.append(_Entry(arguments))
        # Two threads may both have added one, and both then take the first.
        entry = next(entry for entry in entries if entry.arguments == arguments)
        with entry.lock:
            if not entry.results:
                entry.results.append(work(value, *arguments, **keywords))
        return entry.results[0]

    return cast(Work, shared)
