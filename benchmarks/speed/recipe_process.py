"""The paper's recipe as a process, from a CSV file to explained forecasts: python -m ... FILE [CLOCK]

It borrows Casecast's reader and features, which only flatters it.
"""

import sys
from pathlib import Path

from benchmarks.recipe import Recipe, prefix_examples
from pipeline.core.moments import Moments
from pipeline.features.leaks import screen_columns
from pipeline.features.plan import FeaturePlan
from pipeline.kpis import define_kpi
from pipeline.logs.intake import IntakeOptions, LogFiles, ingest


def main(file: str, as_of: str | None = None) -> None:
    intake = ingest(LogFiles(Path(file)), IntakeOptions(as_of=as_of))
    history = intake.log.as_of(intake.clock)
    kpi = define_kpi("remaining-time", history)
    plan = FeaturePlan.of(history, kpi, screen_columns(history, kpi)[0])
    recipe, running = Recipe.fit(prefix_examples(history, plan), plan), Moments.running(history, intake.clock)
    print(recipe.forecast(running), recipe.explain(running))


if __name__ == "__main__":
    main(*sys.argv[1:])
