"""The paper's Table 1 on its own simulator, SimBank, under the bank's policy."""

from pathlib import Path

import pandas as pd

from benchmarks.segments.distribution import distribution_segments
from benchmarks.segments.scores import change_point_scores
from pipeline.explain.segmentation import Segmenter, Segments, single_events
from pipeline.kpis.base import at_end, has_activity
from pipeline.logs.reading import read_log

SCORED_CASES = 1000


def change_points(path: Path) -> pd.DataFrame:
    """As in the paper, each sample has the chances of its own steps, and its first cases are scored."""
    rows = pd.read_csv(path, usecols=["case_nr", "activity", "timestamp"])

    def having(activity: str) -> pd.Series:
        return (rows["activity"] == activity).groupby(rows["case_nr"]).transform("any")

    samples = {
        "Cancelled": (having("skip_contact"), ("skip_contact",)),
        "Accepted": (
            having("contact_headquarters") & ~having("cancel_application"),
            ("contact_headquarters", "calculate_offer"),
        ),
    }
    table = []
    for name, (chosen, cuts) in samples.items():
        first = rows["case_nr"].isin(rows.loc[chosen, "case_nr"].unique()[:SCORED_CASES])
        segmenter, cases = Segmenter.learn(read_log(rows[chosen]).log), at_end(read_log(rows[first]).log)
        true = Segments.opening_at(has_activity(cases.log, cuts)[cases.rows()], cases.length)
        ways = {
            "Control flow (default)": segmenter.segment(cases),
            "Distribution-based": distribution_segments(cases),
            "Cut everywhere": single_events(cases, cases.length.max()),
        }
        table += [
            {"Cases": name, "Segmentation": way, **change_point_scores(found, true)} for way, found in ways.items()
        ]
    return pd.DataFrame(table)
