"""The command that measures accuracy."""

from typing import Annotated, Literal

import typer

from dashboard.cli import options
from dashboard.cli.logs import read
from dashboard.cli.terminal import progress_bar, say, say_json


def evaluate(
    log: options.LogArgument,
    kpi: Annotated[str, typer.Option(metavar="KPI", help=options.KPI_HELP)],
    reading: options.Reading,
    endings: options.Endings,
    choices: options.KpiChoices,
    clock: options.Clock,
    learning: options.Learning,
    _: options.Location,
    protocol: Annotated[
        Literal["live", "random", "chronological"],
        typer.Option(help="Live replays two past dates, as users meet it; the others compare with published results."),
    ] = "live",
    model: Annotated[Literal["catboost", "lstm"], typer.Option(help="The model to measure.")] = "catboost",
    running: options.RunningOption = None,
    as_of: options.AsOfOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Measure how accurate the forecasts are on a log, beside two baselines. Nothing is stored."""
    from pipeline.quality import evaluation
    from pipeline.quality.report import write_coverage

    sla, chosen = clock.with_targets(choices)
    question = evaluation.Question(kpi, sla.applied_to({kpi: chosen})[kpi], model, learning.options(reading))
    intake = read(reading.files(log, running), reading.options(endings, as_of))
    with progress_bar() as progress:
        result = evaluation.evaluate(intake.log.as_of(intake.clock), question, protocol, progress)
    if as_json:
        say_json(result.model_dump(mode="json"))
        return
    unit = " days" if result.unit == "days" else ""
    for score in result.scores:
        open_cases = f"open cases at {score.clock:%Y-%m-%d %H:%M} UTC" if score.clock else "test prefixes"
        say(f"{score.forecasts:,} {open_cases}", "bold")
        say(f"  {result.metric} {score.error:.4g}{unit}, naive baseline {score.naive_error:.4g}{unit}")
        say(f"  The look-up table: {score.baseline_error:.4g}{unit}")
        if score.coverage is not None:
            say(f"  {write_coverage(score.coverage)}")
        if score.f1 is not None:
            say(f"  F1 {score.f1:.2f}")
        if score.unscored:
            say(f"  {score.unscored:,} more are not scored, as the log does not hold their outcome.")
    for column, reason in result.left_out.items():
        say(f"Left out {column!r}: {reason}")
