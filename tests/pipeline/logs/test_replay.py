import numpy as np
import pandas as pd
import pytest

from pipeline import api
from tests.handmade import day, two_steps


@pytest.mark.slow
def test_a_replay_forecasts_what_an_export_of_that_day_would_have():
    """After the clock, a number turns to text and an attribute of the case starts to change."""
    rng = np.random.default_rng(0)
    size, team = rng.integers(1, 60, 800), rng.choice(["A", "B"], 800)
    days = (size / 5 + 4 * (team == "A")) * rng.lognormal(0, 0.2, 800)
    rows = two_steps(rng.uniform(0, 150, 800), days, Size=size.astype(str), Team=team)
    is_later = rows["Timestamp"] > day(100)
    rows = rows.assign(Size=rows["Size"].mask(is_later, "large"), Team=rows["Team"].mask(is_later, "C"))

    logs = [api.read_log(export, end_activities="Close", as_of=day(100)) for export in (rows, rows[~is_later])]
    replayed, then = (log._intake for log in logs)
    assert replayed.options.reading.kinds == then.options.reading.kinds == {"Size": "number", "Team": "text"}
    assert replayed.log.schema == then.log.schema
    replayed, then = (api.train(log, "remaining-time", effort="quick").forecast(log, force=True).cases for log in logs)
    pd.testing.assert_frame_equal(replayed[then.columns], then)
