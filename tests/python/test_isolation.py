"""Functions that share a worker do not affect each other, or it."""

import shutil
from pathlib import Path

import pytest

from support.python_worker import Worker, step
from tablecast.worker.code import MAX_LOADED_VERSIONS


def reporting(expression, setup="pass"):
    return step(f"{setup}\nreturn pl.DataFrame({{'value': [{expression}]}})")


@pytest.mark.parametrize(
    "path, module",
    [
        ("w/rates.py", "rates"),
        ("lib/rates.py", "rates"),
        ("lib/rates.py", "lib.rates"),
        ("w/money/rates.py", "money.rates"),
        ("lib/rates/__init__.py", "rates"),
    ],
)
@pytest.mark.parametrize("is_lazy", [False, True])
def test_modules_of_the_same_name_stay_apart(worker, path, module, is_lazy):
    statement = f"import {module}\n"
    source = reporting(f"{module}.RATE", statement) if is_lazy else statement + reporting(f"{module}.RATE")
    codes = [worker.code({"w/f.py": source, path: f"print('imported')\nRATE = {rate}"}) for rate in (1, 2)]
    worker.log()
    assert [worker.rows(code) for code in codes * 2] == [[(1,)], [(2,)]] * 2
    assert worker.log() == "imported\n" * 2
    assert "ModuleNotFoundError" in worker.failure(source)
    assert list(codes[0].rglob("__pycache__")) == []


@pytest.mark.parametrize("name", ["types", "json", "polars", "email", "wave", "tablecast", "__main__", "__init__"])
def test_a_file_named_like_another_module_breaks_nothing(worker, name):
    uses_the_real_ones = reporting("json.dumps(wave.WAVE_FORMAT_PCM)", "import email.utils, json, wave")
    code = worker.code({f"w/{name}.py": reporting("'mine'"), "w/f.py": uses_the_real_ones})
    assert len(worker.inspect(code, [f"{name}.py", "f.py"])["functions"]) == 2
    assert worker.rows(code, file=f"{name}.py") == [("mine",)]
    assert worker.rows(code) == [("1",)]


@pytest.mark.parametrize("statement", ["from calendar import holidays", "import calendar; calendar.holidays"])
def test_importing_a_hidden_file_says_why_it_fails(worker, statement):
    message = worker.failure({"w/f.py": step(statement), "w/calendar.py": "holidays = []"})
    assert message.endswith("Here 'calendar' is the installed module, not w/calendar.py. Rename that file to import it")


def test_code_that_puts_its_folder_first_keeps_its_module_to_itself(worker):
    uses = reporting("hasattr(colorsys, 'MINE')", "import colorsys")
    own = worker.code({"w/f.py": "import sys; sys.path.insert(0, '.')\n" + uses, "w/colorsys.py": "MINE = 1"})
    assert [worker.rows(code) for code in (own, uses) * 2] == [[(True,)], [(False,)]] * 2


def test_decimal_precision_and_warning_filters_do_not_last(worker):
    worker.run(step("import decimal, warnings\ndecimal.getcontext().prec = 2\nwarnings.simplefilter('error')"))
    later = reporting("str(decimal.Decimal('1.234') + 1)", "import decimal, warnings\nwarnings.warn('harmless')")
    assert worker.rows(later) == [("2.234",)]


def test_data_files_open_by_relative_path(worker):
    source = "early = open('rate.csv').read()\n" + step("return pl.scan_csv('rate.csv').with_columns(early=lit(early))")
    assert worker.rows({"w/f.py": source, "w/rate.csv": "n\n3\n"}) == [(3, "n\n3\n")]


def test_what_a_run_changes_in_the_process_is_put_back(worker):
    facts = "os.path.basename(os.getcwd()), os.getenv('LEAK'), 'PATH' in os.environ, '/leak' in sys.path"
    mess = "os.chdir('/'); os.environ['LEAK'] = '1'; del os.environ['PATH']; sys.path.append('/leak')"
    code = worker.code(step(f"import os, sys\nprint({facts})\n{mess}\nsys.stdout.close(); sys.stderr = None\n1 / 0"))
    worker.log()
    for each in (code, code, step(f"import os, sys\nprint({facts})\n1 / 0")):
        assert "ZeroDivisionError" in worker.failure(each)
    assert worker.log() == "w None True False\n" * 3


def test_what_a_file_sets_up_at_import_holds_for_its_own_runs_only(worker):
    setup = "import os, sys, logging\nos.environ['MODE'] = 'a'\nsys.path.insert(0, os.path.abspath('vendor'))\n"
    setup += "logging.basicConfig(format='mine: %(message)s')\n"
    body = "import logging, os, sys\nlogging.getLogger('x').info('%s %s', os.getenv('MODE'), 'vendor' in sys.path[0])"
    code = worker.code(setup + step(body))
    worker.log()
    for each in (code, step(body), code):
        worker.run(each)
    assert worker.log() == "mine: a True\nNone False\nmine: a True\n"


def test_a_handler_on_a_named_logger_hears_only_its_own_code(worker):
    def logging_as(name):
        setup = "import logging\nlog = logging.getLogger(__name__)\nlog.addHandler(logging.StreamHandler())\n"
        setup += f"log.handlers[-1].setFormatter(logging.Formatter('{name} hears %(message)s'))\n"
        return worker.code(setup + step(f"logging.getLogger(__name__).info('{name}')"))

    first, second = logging_as("a"), logging_as("b")
    worker.log()
    for each in (first, second, first):
        worker.run(each)
    assert worker.log() == "a hears a\nb hears b\na hears a\n"


def test_output_keeps_its_order_and_is_flushed_before_the_reply(worker):
    worker.log()
    worker.run(step("import os, sys\nprint('é')\nos.write(1, b'2\\n')\nprint(3, file=sys.stderr)\nprint(4, end='')"))
    assert worker.log() == "é\n2\n3\n4"


def test_only_recent_code_stays_loaded(worker):
    old, busy = (worker.code({"w/f.py": f"print('{name}')"}) for name in ("old", "busy"))
    worker.log()
    worker.inspect(old)
    for _ in range(MAX_LOADED_VERSIONS):
        worker.inspect(busy)
        worker.inspect({"w/f.py": ""})
    worker.inspect(old)
    assert worker.log() == "old\nbusy\nold\n"


def test_missing_code_is_an_error_and_not_a_crash(worker):
    code = worker.code(step("return t"))
    assert worker.failure(code, file="g.py") == "w/g.py: There is no such file"
    assert worker.failure("f = 1") == "w/f.py: The file defines no publisher, transformer or subscriber named 'f'"
    shutil.rmtree(code)
    assert worker.failure(code).startswith("Cannot enter the function's folder: FileNotFoundError")


def test_a_workers_life(tmp_path):
    worker = Worker(tmp_path)
    try:
        assert worker.hello == {"protocol": 1}
        assert Path(f"/proc/{worker.process.pid}/oom_score_adj").read_text() == "1000\n"
        assert worker.rows(step("return t.head(1)")) == [(1,)]
        setup = "import os, sys, threading; threading.Thread(target=threading.Event().wait).start()"
        facts = "str([os.get_inheritable(3), *{'pandas', 'pyarrow'} & sys.modules.keys()])"
        assert worker.rows(reporting(facts, setup)) == [("[False]",)]
    finally:
        assert worker.close() == 0
