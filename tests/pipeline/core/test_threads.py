import threading

import pytest

from pipeline.core import threads
from pipeline.core.progress import silent


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 2)


def test_work_runs_at_the_same_time_and_returns_in_order():
    both = threading.Barrier(2, timeout=60)
    assert threads.side_by_side(lambda: (both.wait(), "first")[1], lambda: (both.wait(), 2)[1]) == ("first", 2)


def test_progress_is_the_mean_and_never_falls():
    reported = []

    def work(item, progress):
        for done in (0.5, 1):
            progress(item, done)
        return item.upper()

    assert threads.share_out(work, "abcd", lambda _, done: reported.append(done)) == list("ABCD")
    assert reported == [step / 8 for step in range(1, 9)]


def test_a_failure_stops_the_others_and_is_the_one_raised():
    begun = threading.Event()

    def work(item, progress):
        if item == "fails":
            begun.wait()
            raise ValueError(item)
        begun.set()
        while True:
            progress("Working", 0)

    with pytest.raises(ValueError, match="fails"):
        threads.share_out(work, ["fails", "never ends"], silent)
