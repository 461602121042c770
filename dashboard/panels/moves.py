"""Influencers before and after, in words."""

import re
from typing import Any


def move_label(move: Any) -> str:
    """Return "Channel = Broker (was Online)" for a row of `pipeline.views.moves`."""
    before, after = move.influencer_before, move.influencer_after
    if not before or not after or before == after:
        return after or f"No longer: {before}"
    return f"{after} (was {value_in(before, move.feature)})"


def value_in(influencer: str, feature: str) -> str:
    """Return "Online" for "Channel = Online"."""
    return re.sub(f"^{re.escape(feature)}( = |: | from | )", "", influencer)
