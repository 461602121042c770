"""python -m benchmarks.segments: print the tables of docs/segments.md."""

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from sklearn.metrics import roc_auc_score

from benchmarks.datasets import load, log_path
from benchmarks.segments import real, simbank, simulated, speed, studies
from benchmarks.tables import show
from pipeline.logs.simulator import simulated_log
from pipeline.models.predictor import Effort


def main(
    bpic2017: Annotated[Path | None, typer.Option(help="Also evaluate this copy of BPIC 2017.")] = None,
    bpic2017_events: Annotated[int, typer.Option(help="The length of its prefixes.")] = 30,
    effort: Effort = "standard",
    seed: int = 0,
) -> None:
    show("The shortest and the longest case of BPIC 2011", speed.extreme_cases(load("BPIC 2011"), seed))

    show("Table 1: change points on SimBank", simbank.change_points(log_path("simbank/bank_policy.csv.gz")))
    training, test = simulated_log(3000, seed), simulated_log(1000, seed + 1)
    show("Change points on our simulator", simulated.change_points(training, test))
    show("Other costs, on all finished cases", simulated.other_costs(test))
    show("The planted stretch", simulated.decisive_stretch(training, test, effort, seed))

    chosen = [studies.bpic2015(reveals=False), studies.bpic2015(reveals=True), studies.bpic2012()]
    chosen += [studies.bpic2017(bpic2017, bpic2017_events)] if bpic2017 else []
    trials = [studies.run(study, effort, seed) for study in chosen]
    for trial in trials:
        if len(set(trial.truth)) < 2:
            raise SystemExit(f"{trial.name} has too few undecided prefixes of that length. Lower --bpic2017-events.")
        auc = roc_auc_score(trial.truth, trial.chances)
        show(f"Table 2: {trial.name} at {trial.prefixes.length[0]} events, AUC {auc:.3f}", real.segmentation(trial))
        show(f"Table 3: {trial.name}", real.faithfulness(trial, seed))
    show("Segment SHAP against shap.KernelExplainer", pd.DataFrame(map(speed.shap_speed, trials)))
    show("Segmentation against ruptures", pd.DataFrame(map(speed.segmentation_speed, trials)))


if __name__ == "__main__":
    typer.run(main)
