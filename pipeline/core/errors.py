"""The one error that users are meant to read."""

import re
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad input: its cause and its remedy, in the user's own words.

    A remedy that names options comes apart from the cause, as a template such as "Choose a later {as_of}.", so that
    each door can call them by its own names. Users' text belongs in the cause, never in the template.
    """

    def __init__(self, cause: str, remedy: str = "", *, option: str = "") -> None:
        super().__init__(cause)
        self.cause, self.remedy = cause, remedy
        self.option = option
        """The one that was given a wrong value, or that needs one."""

    def worded(self, name_of: Callable[[str], str]) -> str:
        return f"{self.cause} {re.sub(r'{([a-z_]+)}', lambda found: name_of(found[1]), self.remedy)}".strip()

    @staticmethod
    def joined(errors: Collection["InputError"]) -> "InputError":
        remedies = dict.fromkeys(error.remedy for error in errors if error.remedy)
        return InputError(" ".join(error.cause for error in errors), " ".join(remedies))

    def about(self, subject: str) -> "InputError":
        """Return this error with its cause attributed to a file, a rule or the like."""
        return InputError(f"{subject}: {self.cause}", self.remedy, option=self.option)

    def __str__(self) -> str:
        """Name options by their fields, as the Python and HTTP APIs do."""
        return self.worded("`{}`".format)


class NotFound(InputError):
    """What was named does not exist, or is not the asker's to know about."""


def suggest(wrong: str, valid: Iterable[str]) -> str:
    """Return a sentence that leads from a wrong name to the valid ones."""
    names = {name.casefold(): name for name in valid}
    if closest := get_close_matches(wrong.casefold(), names, n=1):
        return f"Did you mean {names[closest[0]]!r}?"
    shown = ", ".join(repr(name) for name in list(names.values())[:12])
    return f"Choose from {shown}{', ...' if len(names) > 12 else ''}." if names else "There are none."
