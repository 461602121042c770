"""Calendar days in a time zone."""

from datetime import datetime

import pandas as pd


def local_midnight(time: datetime, timezone: str, days_later: int = 0) -> pd.Timestamp:
    """Return the start of an instant's day, or of a later one. A day need not have 24 hours."""
    day = pd.Timestamp(time).tz_convert(timezone).tz_localize(None).normalize() + pd.Timedelta(days=days_later)
    return day.tz_localize(timezone, ambiguous=True, nonexistent="shift_forward")
