"""The one error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad input. The message names the cause and the remedy, in the user's own words."""


class NotFound(InputError):
    """What was named does not exist, or is not the asker's to know about."""


def suggest(wrong: str, valid: Iterable[str]) -> str:
    """Return a sentence that leads from a wrong name to the valid ones."""
    names = {name.casefold(): name for name in valid}
    if closest := get_close_matches(wrong.casefold(), names, n=1):
        return f"Did you mean {names[closest[0]]!r}?"
    shown = ", ".join(repr(name) for name in list(names.values())[:12])
    return f"Choose from {shown}{', ...' if len(names) > 12 else ''}." if names else "There are none."
