import threading

import pytest

from ecgwin.core.errors import EcgError
from ecgwin.ui.tasks import TaskQueue


def test_task_runs_off_gui_thread_and_delivers_result_on_it(context, wait_for_tasks):
    threads = []
    context.tasks.start(
        "Working",
        lambda _: threading.current_thread(),
        lambda worker_thread: threads.extend([worker_thread, threading.current_thread()]),
    )
    wait_for_tasks()
    assert threads[0] is not threading.main_thread()
    assert threads[1] is threading.main_thread()


def test_cancelled_task_stops_without_delivering_result(qtbot, context, wait_for_tasks):
    def run_until_cancelled(progress):
        while True:
            progress(0.5)
            threading.Event().wait(0.005)

    results = []
    task = context.tasks.start("Working", run_until_cancelled, results.append)
    qtbot.waitUntil(lambda: task.fraction == 0.5, timeout=30_000)
    task.cancel()
    wait_for_tasks()
    assert not results


def test_task_ecg_error_emits_failed_with_its_message(context, wait_for_tasks):
    def raise_error(_):
        raise EcgError("the file is empty")

    messages = []
    context.tasks.failed.connect(messages.append)
    context.tasks.start("Working", raise_error)
    wait_for_tasks()
    assert messages == ["the file is empty"]


def test_unexpected_task_exception_reaches_excepthook(qtbot, context, wait_for_tasks):
    with qtbot.captureExceptions() as caught:
        context.tasks.start("Working", lambda _: 1 / 0)
        wait_for_tasks()
    assert [kind for kind, _, _ in caught] == [ZeroDivisionError]


@pytest.mark.parametrize(("coalesce", "expected"), [(True, [0, 3]), (False, [0, 1, 2, 3])])
def test_queue_runs_last_or_all_pending_jobs_in_order(context, wait_for_tasks, coalesce, expected):
    queue, results = TaskQueue(context.tasks, context, coalesce), []
    for number in range(4):
        queue.run(lambda _, number=number: number, results.append)
    wait_for_tasks()
    assert results == expected


def test_queue_flush_runs_pending_jobs_before_returning(context):
    queue, written = TaskQueue(context.tasks, context, coalesce=False), []
    for number in range(3):
        queue.run(lambda _, number=number: written.append(number), lambda _: None)
    queue.flush()
    assert written == [0, 1, 2]
