"""What a function leaves running writes in no other function's log."""

import os
import signal

import pytest

from support.python_worker import Worker, step

IMPORTS = "import concurrent.futures, os, queue, subprocess, sys, threading, time\n"


@pytest.fixture
def own_worker(tmp_path):
    worker = Worker(tmp_path)
    yield worker
    worker.close()


@pytest.mark.parametrize(
    "body",
    [
        "threading.Thread(target=lambda: time.sleep(99)).start()",
        "threading.Thread(target=lambda: time.sleep(99)).start(); 1 / 0",
        "threading.Timer(99, lambda: os.write(1, b'late')).start()",
        "print(subprocess.Popen(['sleep', '99']).pid)",
        "os.system('setsid sleep 99 & echo $!')",
    ],
)
def test_a_worker_retires_after_code_that_goes_on(own_worker, body):
    reply = own_worker.run(step(IMPORTS + body))
    for child in own_worker.log().split():
        os.kill(int(child), signal.SIGKILL)
    assert next(iter(reply.items())) == ("retire", True)


def test_finished_work_and_idle_threads_cost_no_worker(own_worker):
    body = "subprocess.run(['true'])\npool.submit(lambda: print('own')).result()\npool.submit(print, 'too').result()"
    code = own_worker.code(IMPORTS + "pool = concurrent.futures.ThreadPoolExecutor(1)\n" + step(body))
    for _ in range(2):
        assert own_worker.run(code).keys() == {"results", "attributes"}
    assert own_worker.log() == "own\ntoo\n" * 2


def test_a_librarys_thread_prints_only_for_the_function_that_it_serves(own_worker):
    own_worker.run(step(IMPORTS + "sys.pool = concurrent.futures.ThreadPoolExecutor(1)\nsys.pool.submit(int).result()"))
    body = "import logging\nsys.pool.submit(print, 'stray').result()\nsys.pool.submit(logging.error, 'stray').result()"
    assert "retire" not in own_worker.run(step(f"{IMPORTS}{body}\nsys.pool.submit(lambda: print('mine')).result()"))
    assert own_worker.log() == "mine\n"
