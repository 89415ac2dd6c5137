import contextlib
import queue

import pytest

from stationvoice.service.worker import Worker
from stationvoice_bridge import Refused


def test_outcomes_come_back_through_the_main_loop_and_a_fifth_job_is_refused():
    def refuse():
        raise Refused("no_microphone", "unplugged")

    tasks, outcomes = queue.SimpleQueue(), []
    with contextlib.closing(Worker(tasks.put)) as worker:
        for job in (lambda: {"n": 1}, refuse, lambda: 1 / 0, dict):
            worker.submit(job, outcomes.append)
        with pytest.raises(Refused, match="busy"):
            worker.submit(dict)
        posted = [tasks.get(timeout=20) for _ in range(4)]
        assert not outcomes and not worker.is_idle
        for task in posted:
            task()
        assert worker.is_idle
    assert [getattr(outcome, "error", outcome) for outcome in outcomes] == [{"n": 1}, "no_microphone", "failed", {}]
