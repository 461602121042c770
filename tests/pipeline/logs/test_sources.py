"""Which rows a query's pulls fetch, against a plain comparison of the table before and after."""

import random
from collections import Counter
from datetime import datetime, timedelta

import pandas as pd
import pytest
import sqlalchemy as sa

from pipeline.logs.sources import database, ranges
from pipeline.logs.sources.database import Query, parse_url
from tests.feeds import DATABASES

START = datetime(2024, 1, 1)
WRITTEN = {
    "times": (sa.DateTime, lambda minutes: START + timedelta(minutes=minutes)),
    "numbers": (sa.Integer, int),
    "day-first text": (sa.String(20), lambda minutes: f"{START + timedelta(hours=minutes):%d/%m/%Y %H:%M}"),
}


def table_in(feed, kind):
    table = sa.Table("events", sa.MetaData(), sa.Column("id", sa.Integer), sa.Column("at", kind, index=True))
    table.create(feed.engine)
    return table


def fetch(feed, position, clock=START, **options):
    query = Query(parse_url(feed.url), "events", ["at"], pd.Timestamp(clock, tz="UTC"), seconds=120, **options)
    ((export,),) = query.batches(position)
    position |= export.mark
    return [] if export.content is None else export.content["id"].tolist()


@pytest.mark.parametrize("feed", DATABASES, indirect=True)
@pytest.mark.parametrize("written", WRITTEN)
def test_every_new_row_is_fetched_however_late_or_tied(feed, written, monkeypatch):
    monkeypatch.setattr(ranges, "NEWEST_RANGE_ROWS", 4)
    (kind, write), draw, position, count = WRITTEN[written], random.Random(0), {}, 0
    table = table_in(feed, kind)
    assert fetch(feed, position) == []
    for turn in range(12):
        minutes = [
            draw.choice([turn * 9 + draw.randrange(9), draw.randrange(turn * 9 + 1)])
            for _ in range(draw.choice([1, 3, 40]))
        ]
        new = [
            {"id": count + place, "at": write(minute)} for place, minute in enumerate(minutes + [10**6] * (turn == 5))
        ]
        with feed.engine.begin() as connection:
            connection.execute(table.insert(), new)
        fetched, count = Counter(fetch(feed, position)), count + len(new)
        assert all(fetched[row["id"]] == 1 for row in new)
    assert fetch(feed, position) == []


@pytest.mark.parametrize("feed", DATABASES, indirect=True)
def test_a_large_table_gives_little_more_than_its_new_rows(feed, monkeypatch):
    """Scaled down by 25. benchmarks/speed/sources.py has ten million rows, and the servers' own counts."""
    for module, name in ((database, "SMALL_TABLE_ROWS"), (database, "RECENT_ROWS"), (ranges, "NEWEST_RANGE_ROWS")):
        monkeypatch.setattr(module, name, getattr(module, name) // 25)
    table, position = table_in(feed, sa.DateTime), {}

    def insert(*hours):
        with feed.engine.begin() as connection:
            connection.execute(
                table.insert(), [{"id": 2 * hour, "at": START + timedelta(hours=hour)} for hour in hours]
            )
        return {round(2 * hour) for hour in hours}

    insert(*range(15_000))
    new = insert(*range(15_000, 15_040))
    first = fetch(feed, position, clock=START + timedelta(hours=14_999))
    assert new <= set(first) and len(first) < 300
    new = insert(*range(15_040, 15_080))
    assert sorted(fetch(feed, position)) == sorted(new)

    late, ancient = insert(14_900.5), insert(9_000.5)
    fetched = fetch(feed, position)
    assert late <= set(fetched) and len(fetched) < 150
    position["counted_at"] = (pd.Timestamp.now("UTC") - pd.Timedelta(hours=25)).isoformat()
    fetched = fetch(feed, position)
    assert ancient <= set(fetched) and len(fetched) < 4_000
