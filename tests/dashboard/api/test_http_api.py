import io
import json

import pandas as pd
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from dashboard.api import OPERATIONS
from dashboard.app import create_app
from pipeline.analysis.causes import Causes
from pipeline.logs.intake import IntakeOptions, LogFiles, ingest
from pipeline.services.jobs import Jobs
from pipeline.services.sources.connecting import connect
from pipeline.services.sources.settings import SourceSettings
from pipeline.services.train import train
from pipeline.workspace import Workspace
from tests.exports import (
    DAYS,
    QUICKLY,
    do_jobs,
    export_at,
    forecasts,
    latest,
    renaming,
    running_in,
    saved,
    stored_events,
    train_on,
)
from tests.team import client_of, join

API = "/api/v1"
LOANS = f"{API}/projects/Loans"
EXAMPLES = 12


def as_events(rows):
    return {"events": json.loads(rows.to_json(orient="records", date_format="iso", date_unit="us"))}


def every_page(client, address):
    items = []
    while address:
        page = client.get(address).json
        items, address = items + page["items"], page["next"]
    assert len(items) == page["total"]
    return items


def test_numbers_times_and_zones_of_a_german_project(tmp_path):
    workspace = Workspace(tmp_path)
    export_at(DAYS[0]).to_csv(tmp_path / "log.csv", index=False, sep=";", decimal=",")
    train_on(workspace, tmp_path / "log.csv", reading={"timezone": "Europe/Berlin"})
    join(workspace, "robot", "editor")
    client = client_of(create_app(workspace), workspace, "robot")
    times, costs = ["soon", "later", *[DAYS[0].isoformat()] * 4], [1, 1, 1.125, "", "2,5", None]
    events = [{"Case ID": "New", "Activity": f"Step {n}", "End": times[n], "Cost": costs[n]} for n in range(6)]
    job = client.post(f"{LOANS}/events", json={"events": events, "force": True}).json
    do_jobs(workspace)
    assert "not a time: 2" in " ".join(client.get(f"{API}/jobs/{job['id']}").json["result"]["warnings"])
    log = workspace.log_store.current(latest(workspace).log)
    assert log.where(log.cases["id"] == "New").attributes["Cost"].dropna().tolist() == [1.125, 2.5]
    first = client.get(f"{LOANS}/forecasts?limit=1").json["items"][0]
    assert first["expected_end"].endswith("+02:00")
    assert pd.Timestamp(first["expected_end"]) == forecasts(workspace)["expected_end"][first["case_id"]]
    exported = pd.read_csv(io.BytesIO(client.get("/export/cases.csv?project=Loans").data), index_col="Case")
    assert exported["Expected end"][first["case_id"]][:19] == first["expected_end"][:19]


def test_from_a_file_to_forecasts_and_on_with_events(tmp_path):
    workspace = Workspace(tmp_path)
    join(workspace, "robot")
    client = client_of(create_app(workspace), workspace, "robot")
    assert client.post(f"{API}/projects", json={"name": "Loans"}).json["role"] == "owner"
    assert "Train it first" in client.post(f"{LOANS}/events", json={"events": [{}]}).json["error"]
    # As a German system would save it: the JSON below must not be read in that way.
    export = export_at(DAYS[0]).to_csv(index=False, sep=";", decimal=",").encode()
    upload = client.post(f"{API}/uploads", data={"file": (io.BytesIO(export), "loans.csv")}).json
    asked = {"log": upload["id"], "kpis": ["remaining-time"], "models": ["catboost"], "learning": {"effort": "quick"}}
    job = client.post(f"{LOANS}/trainings", json=asked)
    assert (job.status_code, job.json["state"]) == (202, "queued")
    do_jobs(workspace)
    assert client.get(f"{API}/jobs/{job.json['id']}").json["state"] == "done"
    first_page = client.get(f"{LOANS}/forecasts?limit=5").json

    new = export_at(DAYS[1], since=DAYS[0])
    file = client.post(f"{API}/uploads?name=new.csv", data=new.head(30).to_csv(index=False, sep=";", decimal=",")).json
    burst = [as_events(new[20:-1]), as_events(new[20:-1]), as_events(new.tail(1)), {"log": file["id"]}]
    answers = [client.post(f"{LOANS}/events", json=body).json for body in [*burst, {"events": [{"nothing": 1}]}]]
    (job_id,) = {answer["id"] for answer in answers}
    do_jobs(workspace)
    result = client.get(f"{API}/jobs/{job_id}").json["result"]
    assert list(result["refused"]) == [answers[-1]["upload"]]
    assert client.get(f"{LOANS}/forecasts?run={result['run']}").json.get("run") == 2
    client.post(f"{LOANS}/events", json=as_events(new))
    do_jobs(workspace)
    assert [run["number"] for run in client.get(f"{LOANS}/runs").json["items"]] == [2, 1]
    assert stored_events(workspace) == len(export_at(DAYS[1]))
    costs = workspace.log_store.whole(latest(workspace).log).attributes["Cost"]
    assert costs.sum() == pytest.approx(export_at(DAYS[1])["Cost"].sum())
    assert {one["case_id"] for one in every_page(client, f"{LOANS}/forecasts")} == running_in(export_at(DAYS[1]))

    # A reader who was halfway through the earlier run finishes that one.
    page = client.get(first_page["next"]).json
    assert (page["run"], page["total"]) == (1, len(running_in(export_at(DAYS[0]))))


def test_pages_hold_each_case_once_and_its_effects_add_up(stored):
    client, expected = client_of(create_app(stored), stored, "owner"), forecasts(stored)
    found = pd.DataFrame(every_page(client, f"{LOANS}/forecasts?limit=7&sort=prediction")).set_index("case_id")
    assert found["prediction"].is_monotonic_increasing
    assert found["prediction"].to_dict() == expected["prediction"].to_dict()
    for kind, model in (("influencers", "catboost"), ("influencers", "lstm"), ("segments", "lstm")):
        cases = every_page(client, f"{LOANS}/{kind}?limit=15&model={model}")
        totals = [case["base"] + sum(one["effect"] for one in case[kind]) for case in cases]
        assert totals == pytest.approx([case["prediction"] for case in cases], abs=1e-3)
        assert sorted(case["case_id"] for case in cases if case[kind]) == sorted(expected.index)

    heading = every_page(client, f"{LOANS}/forecasts?status=heading&status=over&limit=3")
    assert {one["case_id"] for one in heading} == set(expected.index[expected["status"] != "ok"])
    assert [one["case_id"] for one in every_page(client, f"{LOANS}/segments?case={found.index[3]}")] == [found.index[3]]
    assert client.get(f"{LOANS}/summary").json["statuses"] == expected["status"].value_counts().to_dict()
    for wrong, word in {"limt=5": "limt", "limit=0": "limit", "kpi=remaining": "'remaining-time'"}.items():
        refusal = client.get(f"{LOANS}/forecasts?{wrong}")
        assert (refusal.status_code, word in refusal.json["error"]) == (400, True)


def test_a_stranger_s_job_looks_like_none(stored):
    join(stored, "stranger")
    client, job = client_of(create_app(stored), stored, "stranger"), Jobs(stored).retrain(stored.project("Loans"))
    assert client.get(f"{API}/jobs/{job.id}").json == client.get(f"{API}/jobs/{'0' * len(job.id)}").json


def test_a_misspelt_or_endless_option_is_refused(stored):
    client = client_of(create_app(stored), stored, "owner")
    for options in ({"targt": ["5d"]}, {"rates": {"default": "inf"}}):
        assert client.post(f"{LOANS}/trainings", json={"kpis": {"total-cost": options}}).status_code == 400
    assert client.post(f"{LOANS}/trainings?kpis=late").status_code == 400
    assert not stored.job_store.find()


def test_nobody_trains_on_anothers_upload(stored):
    app = create_app(stored)
    join(stored, "editor", "editor")
    upload = client_of(app, stored, "owner").post(f"{API}/uploads?name=log.csv", data="a,b").json
    editor = client_of(app, stored, "editor")
    assert editor.post(f"{LOANS}/events", json={"log": upload["id"]}).status_code == 404
    assert editor.post(f"{LOANS}/trainings", json={"log": upload["id"], "kpis": ["late"]}).status_code == 404


def test_schemathesis_finds_no_server_error_and_no_untrue_description(stored, tmp_path):
    app, project, owner = create_app(stored), stored.project("Loans"), stored.accounts.named("owner")
    headers = {"Authorization": f"Bearer {stored.tokens.issue(owner, 'api', 'Fuzzing')}"}
    schema = schemathesis.openapi.from_wsgi(f"{API}/openapi.json", app.server)
    schema.validate()
    checks = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
    real, succeeded = {"project": project.id, "job": Jobs(stored).retrain(project).id}, set()
    newer = stored.create_project("Newer", owner=owner)  # The stored one has no outlook and no levers.
    intake = ingest(LogFiles(saved(export_at(DAYS[0]), tmp_path / "log.csv")), IntakeOptions())
    train(stored, newer.name, intake, QUICKLY.model_copy(update={"levers": ("Send reminder",)}))
    (exports := tmp_path / "exports").mkdir()
    connect(stored, project, str(exports), SourceSettings())
    operations = [one.ok() for one in schema.get_all_operations()]
    assert len(operations) == len(OPERATIONS)
    # A made-up address could be anyone's folder or server.
    operations = [one for one in operations if not (one.method == "put" and one.path.endswith("/source"))]
    assert len(operations) == len(OPERATIONS) - 1
    operations.sort(key=lambda one: (one.method == "delete", -len(one.path)))
    for operation in operations:
        for mode in schemathesis.GenerationMode:

            @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
            @given(operation.as_strategy(mode))
            def send(case):
                case.call_and_validate(headers=headers, checks=checks)
                if case.path_parameters:  # Made-up ids would all end at "not found".
                    case.path_parameters = {name: real[name] for name in case.path_parameters}
                if case.path.endswith(("/outlook", "/advice")):
                    case.path_parameters["project"] = newer.id
                if case.path.endswith("/history"):
                    case.query = {"case": forecasts(stored).index[0]}
                if case.call_and_validate(headers=headers, checks=checks).status_code < 300:
                    succeeded.add(case.operation.label)

            if mode.value == "positive" or operation.query or operation.body:
                send()
    assert succeeded >= {operation.label for operation in operations if operation.method != "post"}


def test_causes_are_those_of_the_page(loans):
    join(loans, "robot", "viewer")
    client, causes = client_of(create_app(loans), loans, "robot"), Causes.of(loans.forecast_set(latest(loans)).model)
    answer = client.get(f"{LOANS}/causes").json
    assert answer["items"] == causes.table().to_dict("records") != [] and answer["cases"] == len(causes.cohort)
    assert client.get(f"{LOANS}/causes?outcome=Paid").status_code == 400


def test_suspect_events_are_previewed_refused_mapped_and_undone(loans):
    join(loans, "robot", "editor")
    client = client_of(create_app(loans), loans, "robot")

    def job(path, body):
        sent = client.post(f"{LOANS}/{path}", json=body).json
        do_jobs(loans)
        return client.get(f"{API}/jobs/{sent['id']}").json

    before, odd = forecasts(loans), as_events(renaming(export_at(DAYS[1]), "Check documents", "Verify"))
    (suspicion,) = job("previews", odd)["result"]["suspicions"]
    assert "`force`" in job("events", odd)["error"] and latest(loans).number == 1
    assert job("events", {"events": []})["result"]["run"] == 1
    change = job("events", odd | {"map_activity": suspicion["suggested"]["activities"]})["result"]["change"]
    assert change["new_events"] == len(export_at(DAYS[1])) - len(export_at(DAYS[0]))
    undone, again = (client.post(f"{LOANS}/undo", json={"run": 2}) for _ in range(2))
    assert (undone.json["change"], undone.json["run"]["number"], again.status_code) == (change, 1, 400)
    pd.testing.assert_frame_equal(forecasts(loans), before)
