import threading
import weakref

import numpy as np
import pytest

from fewclick.core.overlap import overlapped


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr("fewclick.core.overlap.core_count", lambda: 4)


def test_results_keep_their_order_when_later_ones_finish_first():
    finished = [threading.Event() for _ in range(3)]

    def work(at):
        assert at == 2 or finished[at + 1].wait(10)
        finished[at].set()
        return at

    assert list(overlapped(work, range(3), 3)) == [0, 1, 2]


def test_only_a_few_items_are_held_at_a_time():
    alive = weakref.WeakValueDictionary()
    items = (alive.setdefault(at, np.zeros(1)) for at in range(50))
    assert max(len(alive) for _ in overlapped(len, items, 2)) <= 5


def test_a_failure_is_raised_in_its_turn_and_stops_the_rest():
    begun = []
    results = overlapped(lambda at: begun.append(at) or 1 / (at - 2), range(100), 2)
    assert [next(results), next(results)] == [-0.5, -1]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert len(begun) <= 5
