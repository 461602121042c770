"""Past cases that stood where a running one stands, and went either way."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import Array
from pipeline.kpis import Kpi
from pipeline.levers.decisions import Decisions, step_of
from pipeline.levers.nuisance import Expected

KEPT = 400
"""Of each option, the latest."""
SHOWN = 4


class Precedents(BaseModel, frozen=True):
    """Columns of equal length."""

    case_id: list[str]
    option: list[int]
    step: list[str]
    result: list[float]
    """The KPI as it turned out, seen from that moment."""
    prospects: list[list[float]]
    """The outcome that was expected with each option."""
    groups: list[list[int]]
    """In each of the lever's comparisons."""

    @classmethod
    def of(cls, decisions: Decisions, kpi: Kpi, expected: Expected, groups: Array) -> Self:
        known = (decisions.weight > 0) & (decisions.later < 0)
        table = pd.DataFrame({"case": decisions.moments.case, "option": decisions.option})[known]
        table = table.take(np.argsort(decisions.moments.clock[known], kind="stable"))
        rows = table.drop_duplicates().groupby("option").tail(KEPT).index.to_numpy()
        moments = decisions.moments[rows]
        return cls(
            case_id=moments.case_ids.tolist(),
            option=decisions.option[rows].tolist(),
            step=step_of(moments).tolist(),
            result=kpi.truth(moments).tolist(),
            prospects=expected.outcome[rows].tolist(),
            groups=groups[rows].tolist(),
        )

    def nearest(self, prospects: Array, comparison: int, group: int, options: tuple[int, int]) -> pd.DataFrame:
        """Return, for each of the options, the cases of the group whose prospects were most like these."""
        table = pd.DataFrame(self.model_dump(include={"case_id", "option", "step", "result"}))
        table["distance"] = np.linalg.norm(np.array(self.prospects) - prospects, axis=1)
        table = table[(np.array(self.groups)[:, comparison] == group) & table["option"].isin(options)]
        return table.sort_values("distance", kind="stable").groupby("option").head(SHOWN).drop(columns="distance")
