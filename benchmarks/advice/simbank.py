"""SimBank: the profit of following the advice, over the bank's own rule. The truth files serve for scoring alone."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor

from benchmarks.datasets import log_path

LEVERS = {"procedure": "start_standard|start_priority", "rate": "interest_rate@calculate_offer"}
KNOWN = ["amount", "est_quality", "unc_quality", "cum_cost"]


def profits(task: str, seed: int = 0) -> dict[str, object]:
    truth = pd.read_csv(log_path(f"simbank/{task}_truth.csv"), index_col="case_nr", dtype={"bank_choice": str})
    bank = truth.pop("bank_choice")

    def over_the_bank(choices: pd.Series) -> str:
        chosen = (choices.reindex(truth.index).fillna(bank), bank)
        ours, theirs = (truth.to_numpy()[np.arange(len(truth)), truth.columns.get_indexer(one)].sum() for one in chosen)
        return f"{ours / theirs - 1:+.1%}"

    advice = advised(task, seed)
    learners = meta_learners(task, list(truth), seed)
    return {
        "Lever": task,
        "Seed": seed,
        "Casecast": over_the_bank(advice),
        "Cases with advice": f"{len(advice) / len(truth):.0%}",
        **{name: over_the_bank(choices) for name, choices in learners.items()},
        "Best single choice": over_the_bank(pd.Series(truth.sum().idxmax(), truth.index)),
        "Hindsight": over_the_bank(truth.idxmax(axis=1)),
    }


def advised(task: str, seed: int) -> pd.Series:
    """Return the action for each case with advice, by the two commands that a user would run."""
    log, running = (str(log_path(f"simbank/{task}{part}.csv.gz")) for part in ("", "_running"))
    train = ["train", log, "--running", running, "--project", task, "--kpi", "final:profit", "--higher-is-better"]
    train += ["--lever", LEVERS[task], "--model", "catboost", "--seed", str(seed)]
    with TemporaryDirectory() as folder:
        for command in (train, ["advise", task, "--out", str(out := Path(folder, "advice.csv"))]):
            casecast = Path(sys.executable).with_name("casecast")
            subprocess.run([casecast, *command, "--workspace", folder], check=True, capture_output=True)
        return pd.read_csv(out, index_col="case_id", dtype={"action": str})["action"]


def meta_learners(task: str, options: list[str], seed: int) -> dict[str, pd.Series]:
    """Return the choices of one CatBoost model with the option as a feature (S), and of one for each option (T)."""
    log, running = (pd.read_csv(log_path(f"simbank/{task}{part}.csv.gz")) for part in ("", "_running"))
    if task == "rate":
        chosen = log["interest_rate"][log["activity"] == "calculate_offer"].astype(str)
    else:
        chosen = log["activity"][log["activity"].isin(options)]
    known, profit = log.loc[chosen.index - 1, KNOWN].to_numpy(), log.groupby("case_nr")["profit"].transform("last")
    now, profit = running.groupby("case_nr")[KNOWN].last(), profit[chosen.index].to_numpy()
    option = pd.Index(options).get_indexer(chosen)

    def fit(table: np.ndarray, targets: np.ndarray) -> CatBoostRegressor:
        return CatBoostRegressor(300, random_seed=seed, verbose=False, allow_writing_files=False).fit(table, targets)

    single = fit(np.column_stack([known, option]), profit)
    values = {
        "S-learner": [single.predict(np.column_stack([now, np.full(len(now), at)])) for at in range(len(options))],
        "T-learner": [
            fit(known[option == at], profit[option == at]).predict(now.to_numpy()) for at in range(len(options))
        ],
    }
    return {name: pd.Series(np.take(options, np.argmax(one, axis=0)), now.index) for name, one in values.items()}
