import signal
import threading
import time
import weakref

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from oddrow import OddrowError
from oddrow.runtime import progress, threads
from oddrow.runtime.limits import core_count
from oddrow.runtime.threads import in_background, limit_threads, run_chunks, thread_count


@pytest.mark.parametrize(("total", "multiple"), [(0, 1), (1, 1), (5, 64), (1000, 1), (100_003, 64)])
@pytest.mark.parametrize("item_ns", [1, 1e4, 1e9])
def test_ranges_cover_the_work_once(total, multiple, item_ns):
    visits = np.zeros(total, int)

    def task(start, stop):
        assert start % multiple == 0
        visits[start:stop] += 1

    run_chunks(task, total, item_ns=item_ns, multiple=multiple)
    assert (visits == 1).all()


def test_one_thread_means_the_callers():
    seen = set()
    with limit_threads(1), limit_threads(None):
        run_chunks(lambda *_: seen.add(threading.get_ident()), 100, item_ns=1e7)
    assert seen == {threading.get_ident()}


def test_other_threads_keep_the_callers_limit(monkeypatch):
    monkeypatch.setattr(threads, "core_count", lambda: 8)
    seen = set()
    with limit_threads(3):
        run_chunks(lambda *_: (time.sleep(0.002), seen.add(thread_count())), 20, item_ns=1e7)
        assert seen == {in_background(thread_count).result()} == {3}


def test_n_jobs_counts_as_in_joblib():
    cores = thread_count()
    for n_jobs, expected in [(-1, cores), (-2, max(1, cores - 1)), (-999, 1), (999, core_count())]:
        with limit_threads(n_jobs):
            assert thread_count() == expected
    with pytest.raises(OddrowError, match="n_jobs"), limit_threads(0):
        pass


@pytest.mark.parametrize("name", ["OMP_NUM_THREADS", "NUMBA_NUM_THREADS"])
def test_the_environment_sets_the_default_and_n_jobs_overrules_it(name, monkeypatch):
    monkeypatch.setenv(name, "1")
    assert thread_count() == 1
    with limit_threads(999):
        assert thread_count() == core_count()


def test_a_threadpool_limits_block_is_obeyed():
    import sklearn.ensemble  # noqa: F401  NumPy's BLAS cannot be set on every system, and OpenMP can

    before = thread_count()
    with threadpool_limits(1):
        assert thread_count() == 1
    with threads.one_blas_thread():
        assert thread_count() == before


@pytest.mark.parametrize("can_start", [True, False])
def test_work_is_done_even_where_no_thread_can_start(can_start, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    if not can_start:
        monkeypatch.setattr(threading.Thread, "start", refuse)
        monkeypatch.setattr(threads, "_pool", threads._Pool)
    visits = np.zeros(50)
    run_chunks(lambda start, stop: visits[start:stop].fill(1), 50, item_ns=1e7)
    assert visits.all()
    assert in_background(divmod, 7, 2).result() == (3, 1)
    assert isinstance(in_background(divmod, 7, 0).exception(), ZeroDivisionError)


def test_calls_may_nest():
    visits = np.zeros((20, 20), int)

    def outer(start, stop):
        for row in visits[start:stop]:
            run_chunks(lambda first, last, row=row: row[first:last].fill(1), 20, item_ns=1e7)

    run_chunks(outer, 20, item_ns=1e7)
    assert visits.all()


def test_an_error_on_any_thread_reaches_the_caller():
    def task(start, stop):
        time.sleep(0.001)
        if start <= 7 < stop:
            raise KeyError(7)

    with pytest.raises(KeyError):
        run_chunks(task, 50, item_ns=1e7)


def test_an_interrupt_abandons_the_work_not_yet_begun():
    done = []

    def task(start, stop):
        if start <= 10 < stop:
            signal.raise_signal(signal.SIGINT)
        time.sleep(0.01 * (stop - start))
        done.extend(range(start, stop))

    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts out ignoring it
    try:
        with pytest.raises(KeyboardInterrupt):
            run_chunks(task, 10_000, item_ns=1e7)
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert len(done) < 5000


def test_progress_rises_to_the_total():
    reports = []

    class Recorder(progress.Listener):
        def advance(self, task, done, total):
            reports.append((done, task, total))

    with progress.listening(Recorder()):
        run_chunks(lambda *_: None, 100, item_ns=1e7, label="Counting")
    assert reports == sorted(reports)
    assert reports[-1] == (100, "Counting", 100)


def test_notes_are_logged_unless_someone_listens(caplog):
    progress.listener().note("100% heard")
    with progress.listening(progress.Listener()):
        progress.listener().note("dropped")
    assert [(record.name, record.message) for record in caplog.records] == [("oddrow", "100% heard")]


def test_a_finished_task_is_let_go_at_once():
    for _ in range(200):
        cells = np.zeros(2)
        alive = weakref.ref(cells)
        run_chunks(lambda *_, held=cells: None, 2, item_ns=1e7)
        del cells
        assert alive() is None
