"""What makes a model's finished cases slow, dear or lost: the one answer behind the page, command, API and report."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import pandas as pd

from pipeline.causes.cohort import Cohort
from pipeline.causes.search import Cause, find_causes
from pipeline.core.arrays import Array
from pipeline.core.errors import InputError, suggest
from pipeline.core.names import AS_IN_THE_LOG, Names
from pipeline.results.trained_model import TrainedModel

COLUMNS = ["cause", "attribute", "cases", "with", "without", "effect", "low", "high", "saving", "share", "key"]

_find_once = lru_cache(maxsize=8)(find_causes)


@dataclass(frozen=True, eq=False)
class Causes:
    cohort: Cohort
    outcome: str
    """The class that is explained, if the KPI has classes."""
    found: list[Cause]
    names: Names = AS_IN_THE_LOG
    """For putting them into words."""

    @classmethod
    def of(cls, model: TrainedModel, outcome: str = "", names: Names = AS_IN_THE_LOG) -> Self:
        """By default a KPI's first class is explained. Its causes were found in training, and others' are found now."""
        cohort = model.cohort
        if outcome in ("", cohort.first_outcome):
            return cls(cohort, cohort.first_outcome, model.causes, names)
        if not cohort.outcomes:
            raise InputError(f"{cohort.kpi.title} has no outcomes to choose from.", "Leave out {outcome}.")
        if outcome not in cohort.outcomes:
            raise InputError(f"No finished case has the outcome {outcome!r}. {suggest(outcome, cohort.outcomes)}")
        return cls(cohort, outcome, _find_once(cohort, outcome), names)

    @cached_property
    def values(self) -> Array:
        return self.cohort.values(self.outcome)

    @property
    def harmful(self) -> list[Cause]:
        return [cause for cause in self.found if cause.saving > 0]

    @property
    def helpful(self) -> list[Cause]:
        """The most helpful first."""
        return [cause for cause in self.found[::-1] if cause.saving < 0]

    def table(self) -> pd.DataFrame:
        """Return the causes, the largest saving first."""
        rows = [
            (
                *(cause.condition.text, cause.condition.column, cause.cases, cause.mean_with, cause.mean_without),
                *(cause.effect, cause.low, cause.high, cause.saving, cause.cases / len(self.cohort)),
                cause.condition.key,
            )
            for cause in self.found
        ]
        return pd.DataFrame(rows, columns=COLUMNS)

    def cases(self, among: Array) -> pd.DataFrame:
        """Return case_id, start, end and value of these cases, the worst first, by their place in the cohort."""
        cases = self.cohort.log.cases.rename(columns={"id": "case_id"}).assign(value=self.values)[among]
        return cases.sort_values(["value", "end"], ascending=[self.cohort.kpi.higher_is_better, False], kind="stable")
