import threading

import numpy  # noqa: F401 (loads BLAS)
from threadpoolctl import threadpool_info, threadpool_limits

from floorholder.common import scheduler
from floorholder.common.scheduler import run_tasks


def get_blas_threads():
    return {
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    }


def test_blas_limit_is_restored_when_last_user_exits():
    with threadpool_limits(2, "blas"):
        before = get_blas_threads()
        first, second = (run_tasks({"a": 1}, lambda *_: get_blas_threads()) for _ in range(2))
        assert next(first) == next(second) == ("a", {1})
        first.close()
        assert get_blas_threads() == {1}
        second.close()
        assert get_blas_threads() == before != {1}


def test_failed_task_keeps_other_results_in_order():
    outcomes = dict(run_tasks(dict.fromkeys("102", 1), lambda name, *_: 2 / int(name), cores=3))
    assert list(outcomes) == ["1", "0", "2"]
    assert (outcomes["1"], type(outcomes["0"]), outcomes["2"]) == (2, ZeroDivisionError, 1)


def test_short_tasks_run_concurrently_and_long_task_runs_alone():
    barrier, running = threading.Barrier(2, timeout=60), set()

    def process_task(name, *_):
        running.add(name)
        if name != "long":
            barrier.wait()
        concurrent = set(running)
        running.remove(name)
        return concurrent

    durations = {"a": 1, "b": 1, "long": scheduler.MAX_CONCURRENT_SECONDS, "c": 1, "d": 1}
    concurrent = dict(run_tasks(durations, process_task, cores=4))
    assert [name for name in concurrent if "long" in concurrent[name]] == ["long"]
    assert concurrent["long"] == {"long"}
