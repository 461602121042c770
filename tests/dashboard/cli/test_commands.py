import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from dashboard.cli import main
from pipeline.logs.simulator import HOURLY_RATES, STEPS
from pipeline.workspace import Workspace
from pipeline.workspace.settings import Settings
from tests.exports import DAYS, export_at, latest, renaming, running_in, saved, stored_events

QUICK = "--model catboost --effort quick"


@pytest.fixture
def casecast(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds log.csv, and where the `loans` fixture puts its workspace."""
    for variable in Settings().as_environment():
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("CASECAST_WORKSPACE", "workspace")
    monkeypatch.chdir(tmp_path)
    saved(export_at(DAYS[1]), "log.csv")

    def run(words, *more, status=0):
        with pytest.raises(SystemExit) as ended:
            main([*words.split(), *more])
        out, err = capsys.readouterr()
        assert ended.value.code == status, err
        return SimpleNamespace(out=out, err=err)

    return run


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_simulate_inspect_and_convert_agree(casecast, tmp_path):
    casecast("simulate loans.xlsx --cases 60 --seed 2")
    report = json.loads(casecast("inspect loans.xlsx --json").out)
    casecast("convert loans.xlsx clean.parquet --ignore Campaign")
    clean = pd.read_parquet("clean.parquet")
    assert list(clean.columns[:3]) == ["case_id", "activity", "timestamp"]
    assert "Campaign" not in clean
    assert (report["rows"], report["events"], report["cases"]) == (len(clean), len(clean), 60)
    assert (report["activities"], report["warnings"]) == (clean["activity"].nunique(), [])
    assert report["columns"]["case"] == "Case ID"
    assert pd.Timestamp(report["first_event"]) == clean["start_timestamp"].min()
    assert not (tmp_path / "workspace").exists()


def test_users_text_is_neither_markup_nor_a_terminal_command(casecast):
    saved(export_at(DAYS[0]).rename(columns={"Region": "[/x]:smile:", "Channel": "a\x1b[2J"}), "odd.csv")
    shown = casecast("inspect odd.csv").out
    assert "[/x]:smile:" in shown
    assert "\x1b" not in shown
    assert "'[/bold]'" in casecast("inspect odd.csv --case [/bold]", status=2).err


def test_train_then_predict(casecast, tmp_path):
    rows = [f"role;{role};{rate},00" for role, rate in HOURLY_RATES.items()]
    rows += [f"activity;{name};{step.fee}" for name, step in STEPS.items()]
    (tmp_path / "rates.csv").write_text("\r\n".join(["Kind;Name;Rate", *rows]), encoding="utf-8-sig")
    options = f"--rates rates.csv --as-of {DAYS[0]:%Y-%m-%dT13:00} --timezone Europe/Rome --target 900 {QUICK}"
    trained = casecast(f"train log.csv --project [b]../x --kpi total-cost late {options}")
    assert trained.out.count("naive baseline") == 2
    assert "'[b]../x'" in trained.out
    assert "Reading the file" in trained.err
    workspace = Workspace(tmp_path / "workspace")
    run = workspace.latest_run(workspace.project("[b]../x"))
    assert (run.clock, workspace.forecast_set(run).info.kpi.rates.roles) == (DAYS[0], HOURLY_RATES)

    for kpi, target in (("", 900), ("--kpi late", None)):
        casecast(f"predict [b]../x --out f.csv --influencers i.parquet {kpi}")
        forecasts = pd.read_csv("f.csv").set_index("case_id")
        assert list(forecasts.columns[:5]) == ["last_activity", "prediction", "low", "high", "base"]
        assert set(forecasts.index) == running_in(export_at(DAYS[0]))
        effects = pd.read_parquet("i.parquet").groupby("case_id")["effect"].sum().reindex(forecasts.index, fill_value=0)
        assert (forecasts["base"] + effects).to_numpy() == pytest.approx(forecasts["prediction"], abs=1e-4)
        assert (forecasts["target"] == target).all() if target else forecasts["prediction"].between(0, 1).all()


def test_daily_use(casecast, loans):
    casecast("predict Loans log.csv --out f.xlsx")
    assert set(pd.read_excel("f.xlsx", engine="calamine")["case_id"]) == running_in(export_at(DAYS[1]))
    saved(export_at(DAYS[2], since=DAYS[1]), "news.csv")
    assert f"{len(running_in(export_at(DAYS[2])))} are running" in casecast("add Loans news.csv").out
    casecast("retrain Loans")
    assert latest(loans).training.log.clock == latest(loans).clock > DAYS[1]
    casecast("predict Loans log.csv --all-finished --out none.csv --influencers no.csv")
    assert pd.read_csv("none.csv").empty
    casecast("rename Loans Credit")
    assert "Credit" in casecast("projects").out
    casecast("delete Credit --yes")
    assert loans.projects() == []


def test_delete_leaves_no_case_data_in_the_page_cache(casecast, loans):
    casecast("report Loans --out report.html")
    cached = {path for path in loans.folder.glob("cache/*") if path.stat().st_size > 500}
    assert cached
    casecast("delete Loans --yes")
    assert not any(path.exists() for path in cached)
    assert not any(b"Mortgage" in (data or b"") for data in contents(loans.folder).values())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train log.csv --project New --kpi remaining-time --kpi occurs:Payout", "No case contains the activity"),
        ("train log.csv --project Loans --kpi total-cost:Cots", "Did you mean 'Cost'?"),
        ("train log.csv --project New --kpi late --case Fall", "'Fall'"),
        ("train log.csv --project New --kpi late --target 900d", "never varies"),
        ("train log.csv --project New --kpi late --closed-after 50y", "No case is finished"),
        ("train log.csv --project New --kpi late --as-of 1/2/2025", "like 2024-03-31"),
        ("train log.csv --project New --kpi late --as-of 1999-01-01", "No case had started"),
        ("train log.csv --project New --kpi late --timezone Rome", "not a time zone"),
        ("train log.csv --project New --kpi total-cost --rates log.csv", "kind, name and rate"),
        ("train missing.csv --project New --kpi late", "Cannot read missing.csv"),
        ("predict Loan --out f.csv", "Did you mean 'Loans'?"),
        ("predict Loans log.csv --out f.txt", "End its name with"),
        ("predict Loans log.csv --out log.csv", "overwritten"),
        ("predict Loans log.csv --out nowhere/f.csv", "Cannot write"),
        ("predict Loans log.csv --out f.csv --kpi late", "no KPI 'late'"),
        ("predict Loans log.csv --out f.csv --segments s.csv", "no 'lstm' model"),
        ("add Loans log.csv missing.csv", "Cannot read missing.csv"),
        ("convert log.csv log.csv", "overwritten"),
        ("projects --workspace log.csv", "cannot hold a workspace"),
    ],
)
def test_bad_input_exits_2_and_changes_nothing(casecast, loans, tmp_path, words, message):
    before = contents(tmp_path)
    assert message in casecast(words, status=2).err
    assert contents(tmp_path) == before


def test_bad_input_creates_no_workspace(casecast, tmp_path):
    casecast("train log.csv --project New --kpi nonsense", status=2)
    assert not (tmp_path / "workspace").exists()


@pytest.mark.parametrize(("words", "unused"), [("--help", {"pandas"}), ("inspect log.csv", {"sqlalchemy"})])
def test_quick_commands_import_no_model_library(casecast, words, unused):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from dashboard.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, *words.split()], capture_output=True, text=True, check=True)
    loaded = set(done.stdout.splitlines()[-1].split())
    assert "typer" in loaded
    assert not loaded & {"torch", "catboost", "shap", "sklearn", "pm4py", "dash", *unused}


def test_causes_are_said_and_written(casecast, loans):
    said = casecast("causes Loans --out causes.csv").out
    causes = pd.read_csv("causes.csv")
    assert list(causes)[:9] == ["cause", "attribute", "cases", "with", "without", "effect", "low", "high", "saving"]
    assert causes.set_index("cause").at["Loan type = Mortgage", "attribute"] == "Loan type"
    assert f"1. {causes['cause'][0]} in {causes['cases'][0]} cases" in said
    assert "--outcome" in casecast("causes Loans --outcome Paid", status=2).err


def test_a_suspect_file_is_previewed_refused_mapped_and_undone(casecast, loans):
    saved(renaming(export_at(DAYS[1]), "Check documents", "a=b").rename(columns={"End": "Done"}), "odd.csv")
    assert "'Done' for 'End'" in casecast("add Loans odd.csv", status=2).err
    seen = casecast("add Loans odd.csv --timestamp Done --preview", status=2)
    assert "New events" in seen.out and "--map-activity, or accept it as it is with --force" in seen.err
    casecast("add Loans odd.csv --map-column Done=End", status=2)
    assert latest(loans).number == 1
    for way in (["--map-suggested"], ["--map-column", "Done=End", "--map-activity", "a=b=Check documents"]):
        casecast("add Loans odd.csv", *way)
        assert stored_events(loans) == len(export_at(DAYS[1]))
        assert "Took back run 2" in casecast("undo Loans").out
    casecast("add Loans odd.csv --map-column Done=End --force")
    assert stored_events(loans) > len(export_at(DAYS[1]))


def test_another_log_keeps_the_projects_choices_unless_it_starts_afresh(casecast):
    casecast(f"train log.csv --project Loans --kpi late --target 20d --ignore Region {QUICK}")
    workspace = Workspace(Path("workspace"))
    first = latest(workspace).training.settings
    casecast(f"train log.csv --project Loans {QUICK}")
    assert latest(workspace).training.settings["kpis"] == first["kpis"]
    assert "Region" not in workspace.log_store.current(latest(workspace).log).attributes
    assert "--kpi" in casecast("train log.csv --project Loans --afresh", status=2).err
