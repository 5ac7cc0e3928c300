"""A requirements.txt beside a function. Every package is a wheel that the test writes, and no index is asked."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

from support.product import has_ended, python_file, run_errors, unused_port, wait_until
from support.remains import files_with
from support.wheels import LOCAL, wheel


def reporter(value, imports="greeting"):
    """A file whose function `report` publishes `value` and its worker's pid."""
    return python_file(f"""
        import os, subprocess, {imports}
        from tablecast.conn.dev import Data, DataGenSrc

        @publisher(DataGenSrc([Data({{"n": [1]}})]), ["seen"])
        def report(_):
            return pl.DataFrame({{"value": [{value}], "pid": [os.getpid()]}})
        """)


def greeter(collection, requirement):
    return {f"{collection}/f.py": reporter("greeting.VERSION"), f"{collection}/requirements.txt": LOCAL + requirement}


def report(tc, collection):
    tc.trigger(f"{collection}/report")
    return tc.data(f"{collection}/seen")[0]


def environments(tc):
    return sorted(path.name for path in tc.home.glob("environments/*"))


def installs(tc):
    return (tc.home / "tablecastd.log").read_text().count("Installing ")


def test_each_content_gets_one_environment_with_a_warm_worker_until_gc(tc):
    tc.put("home/settings.yaml", "warm_environments: 2\nupkeep_seconds: 0\n")
    wheels = wheel("greeting", "1") | wheel("greeting", "2") | wheel("greeting", "3")
    plain = {"plain/f.py": reporter("bool(importlib.util.find_spec('greeting'))", "importlib.util")}
    plain["plain/requirements.txt"] = "# Nothing yet\n\n"
    tc.apply(
        wheels | plain | greeter("a", "greeting==1") | greeter("twin", "greeting==1") | greeter("b", "greeting==2")
    )
    assert report(tc, "plain")[0] is False
    one, two = report(tc, "a"), report(tc, "b")
    assert (one[0], two[0]) == ("1", "2")
    assert (report(tc, "twin"), report(tc, "b"), report(tc, "a")) == (one, two, one)

    tc.apply({"a/f.py": reporter("greeting.VERSION + '!'")})
    assert report(tc, "a") == ("1!", one[1])
    assert installs(tc) == len(environments(tc)) == 2

    tc.apply(greeter("twin", "greeting==3"))
    assert report(tc, "twin")[0] == "3"
    assert has_ended(one[1]) and not has_ended(two[1])  # `apply` used them in this order.
    assert report(tc, "b")[0] == "2"
    assert tc.json("server", "gc")["environments"] == 0

    pid = report(tc, "twin")[1]
    tc("fn", "delete", "twin/report", "--confirm", "delete")
    removed = tc.json("server", "gc")
    assert removed["environments"] == 1 and removed["bytes"] > 0 and has_ended(pid)
    assert (report(tc, "a")[0], report(tc, "b")[0], len(environments(tc)), installs(tc)) == ("1!", "2", 2, 3)


def test_an_environment_lies_between_polars_and_the_servers_other_packages(tc):
    script = "subprocess.check_output(['greeting-version'], text=True).strip()"
    value = f"[pytest.VERSION, pl.__version__, pandas.__name__, {script}]"
    files = wheel("greeting", "1", ["polars>=1", "tablecast", "pytest"]) | wheel("pytest", "0.1")
    tc.apply(files | greeter("a", "greeting") | {"a/f.py": reporter(value, "pandas, pytest")})
    assert report(tc, "a")[0] == ["0.1", pl.__version__, "pandas", "1"]


def test_a_registered_file_follows_the_files_that_its_requirements_name(tc):
    ((path, content),) = wheel("greeting", "1").items()
    tc.put(f"code/{path}", content)
    tc.put("code/lib/common.txt", f"--no-index\n../{path}  # Ours\n")
    tc.put("code/job/requirements.txt", "-r ../lib/common.txt\n")
    tc.put("code/job/f.py", reporter("greeting.VERSION"))
    tc("collection", "create", "--name", "a")
    tc("fn", "register", "--coll", "a", "--path", "code/job/f.py::report")
    assert report(tc, "a")[0] == "1"

    tc.put(f"code/{path}", wheel("greeting", "1", files={"greeting.py": "VERSION = 'rebuilt'"})[path])
    tc("fn", "update", "a/report", "--path", "code/job/f.py::report")
    assert report(tc, "a")[0] == "rebuilt"


def test_a_missing_environment_is_installed_again_once(tc):
    tc.apply(wheel("greeting", "1") | greeter("a", "greeting") | greeter("b", "greeting"))
    tc("server", "stop")
    shutil.rmtree(tc.home / "environments")
    shutil.rmtree(tc.folder / "project")
    tc("server", "start")
    with ThreadPoolExecutor() as threads:
        assert [seen[0] for seen in threads.map(lambda name: report(tc, name), "ab")] == ["1", "1"]
    assert installs(tc) == 2


def test_a_killed_install_leaves_no_environment_and_no_process(tc):
    started = tc.folder / "started"
    backend = f"import os, pathlib, time\npathlib.Path('{started}').write_text(str(os.getpid()))\ntime.sleep(100)"
    project = "[build-system]\nrequires = []\nbuild-backend = 'slow'\nbackend-path = ['.']"
    files = greeter("a", "./slow") | {"a/slow/slow.py": backend, "a/slow/pyproject.toml": project}
    tc("server", "start")
    with ThreadPoolExecutor() as threads:
        applying = threads.submit(tc.apply, files, code=None)
        pid = int(wait_until(lambda: started.exists() and started.read_text(), 120))
        tc.kill()
        assert applying.result().returncode != 0
    wait_until(lambda: has_ended(pid))
    assert environments(tc) == [] == tc.json("fn", "list")


@pytest.mark.parametrize(
    ("requirement", "cause"),
    [
        ("absent", "No matching distribution found for absent"),
        ("polars==0.20.1", f"Functions run with the server's polars {pl.__version__}, but this needs another version"),
        ("dated", f"Functions run with the server's polars {pl.__version__}, but this needs another version"),
        ("fork", "Functions run with the server's 'polars', but fork would replace it"),
    ],
)
def test_a_failed_install_gives_its_cause_and_changes_nothing(shared_tc, requirement, cause):
    wheels = wheel("dated", "1", ["polars<1"]) | wheel("fork", "1", files={"polars/__init__.py": ""})
    error = shared_tc.apply(wheels | greeter("a", requirement), code=1).stderr
    assert "a/requirements.txt: " in error and cause in error
    assert environments(shared_tc) == [] == shared_tc.json("fn", "list")


@pytest.mark.parametrize(
    "files",
    [
        {"a/requirements.txt": line}
        for line in (
            "greeting @ http://me:hunter2%21@127.0.0.1:1/greeting-1-py3-none-any.whl",
            "greeting @ http://127.0.0.1:1/greeting-1-py3-none-any.whl?a=1&X-Amz-Signature=hunter2",
            "git+http://hunter2@127.0.0.1:1/greeting.git@v1",
            "git+http://hunter2:x-oauth-basic@127.0.0.1:1/greeting.git",
            "--index-url=http://me:hunter2/hunter3@127.0.0.1:1/simple",
            "-i 'http://${PIP_USER}:hunter2@127.0.0.1:1/simple'",
            "--extra-index-url http://me:\\\r\nhunter2@127.0.0.1:1/simple",
            "# -f http://me:hunter2@127.0.0.1:1/wheels",
            "-f http://me:hunter2@127.0.0.1:1/wheels".encode("utf-16"),
        )
    ]
    + [
        {"a/requirements.txt": "-c ../lib/pins.list", "lib/pins.list": "-i http://me:hunter2@127.0.0.1:1/"},
        {"a/requirements.txt": "./own", "a/own/pyproject.toml": 'dependencies = ["x @ http://hunter2@127.0.0.1:1/x"]'},
        {"a/requirements-dev.txt": "-i http://me:hunter2@127.0.0.1:1/"},
    ],
)
def test_a_password_that_is_written_out_is_refused_and_stored_nowhere(shared_tc, tmp_path, files):
    for name, content in (files | {"a/f.py": reporter("1")}).items():
        shared_tc.put(tmp_path / name, content)
    error = shared_tc("apply", tmp_path, code=1).stderr
    assert f"{list(files)[-1]}:" in error and "${PIP_SHOP_TOKEN}" in error and "hunter" not in error
    assert not files_with(shared_tc, "hunter")


def test_addresses_with_no_password_are_taken(tc):
    harmless = [
        "git+ssh://git@127.0.0.1:22/a.git@v1",
        "git+http://127.0.0.1:8443/a.git@v1#egg=a",
        "git+http://[::1]/a.git@v1",
        "http://me:${PIP_TOKEN}@127.0.0.1/a.whl?raw=true&token=${PIP_TOKEN}",
    ]
    tc.apply({"a/requirements.txt": "".join(f"# {line}\n" for line in harmless), "a/one.sql": "from one"})


@pytest.mark.parametrize(
    "line",
    [
        "greeting @ http://me:${{PIP_TOKEN}}@{host}/greeting-1-py3-none-any.whl?key=${{PIP_TOKEN}}",
        "greeting greeting @ http://${{PIP_TOKEN}}@{host}/faulty",
        "--index-url http://me:${{PIP_TOKEN}}@{host}/simple --faulty",
    ],
)
def test_credentials_reach_no_error_or_log(tc, line):
    tc.environment |= {"PIP_RETRIES": "0", "PIP_TOKEN": "hunter2%21"}
    result = tc.apply(greeter("a", line.format(host=f"127.0.0.1:{unused_port()}")), code=1)
    assert "****" in result.stderr
    assert "hunter" not in result.stdout + result.stderr + (tc.home / "tablecastd.log").read_text()


def test_pips_variables_reach_pip_alone(tc):
    ((path, content),) = wheel("greeting", "1").items()
    shelf = tc.put(f"shelf/{Path(path).name}", content).parent
    tc.environment |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(shelf)}
    tc.apply({"a/f.py": reporter("'PIP_FIND_LINKS' in os.environ"), "a/requirements.txt": "greeting"})
    assert report(tc, "a")[0] is False

    shutil.rmtree(shelf)
    shutil.rmtree(tc.home / "environments")
    assert "No matching distribution found for greeting" in run_errors(tc.trigger("a/report", code=8))
