import copy
import gc
import pickle
import threading
import weakref

import pytest

from pipeline.core.once import once


class Counter:
    def __init__(self):
        self.calls = []

    @once
    def twice(self, value, *, note=""):
        self.calls.append(value)
        if value is None:
            raise ValueError
        return [value, value]


def test_work_is_done_once_for_each_value_and_argument():
    one, other = Counter(), Counter()
    assert one.twice({"a": 1}) is one.twice({"a": 1}, note="keywords do not count")
    assert (one.twice(2), other.twice(2)) == ([2, 2], [2, 2])
    assert (one.calls, other.calls) == ([{"a": 1}, 2], [2])


def test_a_failure_is_not_kept():
    one = Counter()
    for _ in range(2):
        with pytest.raises(ValueError):
            one.twice(None)
    assert one.calls == [None, None]


def test_a_second_thread_waits_for_the_first():
    begun, may_end, calls, one = threading.Event(), threading.Event(), [], Counter()

    @once
    def slow(value):
        calls.append(value)
        begun.set()
        may_end.wait()

    threads = [threading.Thread(target=slow, args=(one,)) for _ in range(3)]
    for thread in threads:
        thread.start()
        begun.wait()
    may_end.set()
    for thread in threads:
        thread.join()
    assert calls == [one]


def test_results_go_with_their_value_and_stay_out_of_copies():
    one = Counter()
    one.twice(result := Counter())
    assert copy.deepcopy(one).twice(1) == pickle.loads(pickle.dumps(one)).twice(1)
    held = weakref.ref(result)
    gc.disable()
    try:
        del one, result
        assert held() is None
    finally:
        gc.enable()
