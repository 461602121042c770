"""A source through the HTTP API, the Data page and the command line."""

import pytest

from dashboard.app import create_app
from dashboard.cli import main
from tests.dashboard.pages.test_pages import site_of, text_at
from tests.exports import DAYS, do_jobs, export_at, stored_events
from tests.team import client_of, join

LOANS = "/api/v1/projects/Loans"


def test_only_administrators_set_or_see_an_address_and_editors_pull(loans, feed):
    feed.holds(export := export_at(DAYS[1]))
    loans.accounts.add("admin", None, is_admin=True)
    join(loans, "owner", "owner")
    join(loans, "editor", "editor")
    app, body = create_app(loans), {"url": feed.url, "query": feed.query}
    admin, owner, editor = (client_of(app, loans, name) for name in ("admin", "owner", "editor"))
    assert editor.post(f"{LOANS}/pulls").status_code == 404
    assert owner.put(f"{LOANS}/source", json=body).status_code == 403
    assert "not a length of time" in admin.put(f"{LOANS}/source", json=body | {"every": "often"}).json["error"]
    assert admin.put(f"{LOANS}/source", json=body).json["settings"]["every"] == "1h"
    assert owner.put(f"{LOANS}/source", json={"query": "SELECT * FROM other"}).status_code == 403

    job = editor.post(f"{LOANS}/pulls").json
    do_jobs(loans)
    assert editor.get(f"/api/v1/jobs/{job['id']}").json["result"]["rows"] == stored_events(loans) == len(export)
    seen = owner.get(f"{LOANS}/source").json
    assert (seen["state"], seen["url"], seen["settings"], bool(seen["news_at"])) == ("fresh", None, None, True)
    assert owner.delete(f"{LOANS}/source").status_code == 204
    assert admin.get(f"{LOANS}/source").status_code == 404


def test_the_commands_connect_change_and_pull_and_every_page_shows_a_failure(loans, feed, capsys):
    def casecast(*words, status="0"):
        with pytest.raises(SystemExit, match=status):
            main([*words, "--workspace", str(loans.folder)])
        return " ".join("".join(capsys.readouterr()).split())

    feed.holds(export := export_at(DAYS[1]))
    assert "has no source" in casecast("pull", "Loans", status="2")
    assert "every 30min" in casecast("source", "Loans", feed.url, "--query", feed.query, "--every", "30min")
    assert f"Read {len(export):,} rows" in casecast("pull", "Loans")
    assert "every 30min Retrained on drift" in casecast("source", "Loans", "--retrain-on-drift")
    assert "Read 0 rows from the source. Nothing is new." in casecast("pull", "Loans")
    assert (stored_events(loans), "Source failing" in text_at(site_of(loans))) == (len(export), False)

    feed.execute("DROP TABLE events")
    assert "no such table" in casecast("pull", "Loans", status="2")
    assert "Source failing" in text_at(site_of(loans))
    assert "no such table" in text_at(site_of(loans), path="/data")
    assert "Disconnected" in casecast("source", "Loans", "--remove")
