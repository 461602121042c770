"""Alerts about a source, and retraining that follows a pull."""

import pandas as pd
import pytest

from pipeline.core.errors import InputError
from pipeline.services.alerts.sending import add_destination, deliver
from pipeline.services.jobs import Jobs
from pipeline.services.jobs.schedule import look_after_sources
from pipeline.services.sources.pulling import pull
from pipeline.workspace.database import now
from tests.exports import DAYS, do_jobs, export_at, latest


def test_failing_going_stale_and_recovering_are_each_announced_once(loans, feed, webhook):
    project, store = loans.project("Loans"), loans.source_store
    add_destination(loans, project, webhook.destination)
    feed.holds(export_at(DAYS[0]))
    source = feed.connect(loans, every="1d")

    def news():
        look_after_sources(loans)
        do_jobs(loans)
        deliver(loans)
        titles = [title.removeprefix("Casecast: the source of Loans ") for title, _ in webhook.messages]
        webhook.messages.clear()
        return titles

    assert news() == []
    feed.execute("DROP TABLE events")
    for _ in range(2):
        with pytest.raises(InputError, match="no such table"):
            pull(loans, project)
    assert store.find(project).due_at < now() + pd.Timedelta(minutes=11)
    assert (news(), news()) == (["is failing"], [])
    feed.holds(export_at(DAYS[0]))
    store.update(source, due_at=now())
    assert news() == ["works again"]

    store.update(source, news_at=now() - pd.Timedelta(days=2.8))
    assert news() == []
    store.update(source, news_at=now() - pd.Timedelta(days=3.1))
    assert (news(), news()) == (["is stale"], [])
    feed.holds(export_at(DAYS[1]))
    store.update(source, due_at=now())
    assert news() == ["works again"]

    store.update(source, due_at=now(), pulled_at=now() - pd.Timedelta(days=2.5))
    look_after_sources(loans)  # A worker is back, and its pull has yet to run.
    assert news() == []


@pytest.mark.parametrize(
    ("settings", "drifts", "retrains"),
    [
        ({"retrain_every": "1s"}, False, True),
        ({"retrain_every": "30d"}, True, False),
        ({"retrain_on_drift": True}, False, False),
        ({"retrain_on_drift": True}, True, True),
    ],
)
def test_a_pull_retrains_on_a_schedule_or_on_drift(loans, feed, settings, drifts, retrains):
    jobs, project, trained = Jobs(loans), loans.project("Loans"), latest(loans).training_id
    export = export_at(DAYS[1])
    # Many new cases, all with a step that the models have never seen.
    new = export.head(40 * drifts).assign(Activity="Video call", Start=DAYS[1], End=DAYS[1])
    feed.holds(pd.concat([export, new.assign(**{"Case ID": [f"N{number}" for number in new.index]})]))
    feed.connect(loans, **settings)
    for _ in range(2):
        jobs.pull(project)
        do_jobs(loans)
    assert [job.kind for job in jobs.of(project)] == ["pull", *["retrain"] * retrains, "pull"]
    assert (latest(loans).training_id != trained) == retrains
    assert jobs.of(project)[0].result["rows"] == 0
