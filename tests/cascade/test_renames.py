"""An edit never parts a function's state from the tables or the destination that have its earlier rows."""

import shutil

import pytest

from support.pipelines import Feed, sink_rows, sqlite_sink
from support.product import connection_file, python_file, wait_until
from support.streams import PostgresCapture


@pytest.fixture
def tc(shared_tc):
    """With an empty project."""
    yield shared_tc
    shutil.rmtree(shared_tc.folder / "project")
    (shared_tc.folder / "project").mkdir()
    (shared_tc.folder / "out.db").unlink(missing_ok=True)
    shared_tc("apply", "project", "--prune", "--confirm", "delete")


def history(table, function="keep", inputs=("src/t@NEW",), body="return concat([old, new])", more_outputs=()):
    parameters = ", ".join(["new: TableFrameSpec", "earlier"][: len(inputs)])
    return {
        "w/f.py": python_file(f"""
            @transformer({[table, *inputs]!r}, {[table, *more_outputs]!r}, trigger_by=["src/t"])
            def {function}(old, {parameters}):
                {body}
        """)
    }


def published(tc, files):
    feed = Feed(tc)
    tc.apply(feed.files | files)
    feed.publish(1)
    return feed


def follow_advice(tc, error, command):
    (line,) = (line for line in error.splitlines() if f"tablecast {command}" in line)
    tc(*line.partition("tablecast ")[2].replace("--path ", "--path project/").split())


def test_a_renamed_output_is_refused_until_it_starts_afresh(tc):
    feed = published(tc, history("first"))
    error = tc.apply(history("second"), code=6).stderr
    assert "w/keep would write 'w/second' in place of 'w/first', but it goes on from its cursor on 'src/t'" in error
    assert "Would delete" not in tc("apply", "project", "--prune", code=6).stderr
    tc("fn", "update", "w/keep", "--path", "project/w/f.py::keep", code=6)
    follow_advice(tc, error, "fn update")
    feed.publish(2)
    assert tc.data("w/second") == [(1,), (2,)]


def test_a_new_output_may_start_from_the_old_one(tc):
    feed = published(tc, history("first"))
    body = "return concat([earlier if old is None else old, new])"
    assert tc.apply(history("second", inputs=["src/t@NEW", "first"], body=body)).stderr == ""
    feed.publish(2)
    assert tc.data("w/second") == [(1,), (2,)]


def test_a_table_that_builds_on_itself_is_state_too(tc):
    published(tc, history("first", inputs=["src/t"]))
    assert "the rows of that table" in tc.apply(history("second", inputs=["src/t"]), code=6).stderr
    assert "builds on its own table" in tc.apply(history("second", "gather", inputs=["src/t"]), code=6).stderr


def test_an_added_output_is_warned_of(tc):
    published(tc, history("first"))
    files = history("first", body="return concat([old, new]), new", more_outputs=["more"])
    assert "'w/more' will lack what came before" in tc.apply(files).stderr


@pytest.mark.parametrize(
    ("option", "body", "state"),
    [
        ("initial_last_modified='2020-01-01'", "pass", "its position in its source"),
        ("", "ctx.set_attr('last', 1)", "its ctx values"),
        ("", "pass", None),
    ],
)
def test_a_publisher_is_refused_only_if_it_keeps_state(tc, option, body, state):
    def files(table):
        return {
            "src/conn.yaml": connection_file("localfile:LocalFileSrc", base_path=tc.put("in/t.csv", "n\n1\n").parent),
            "src/load.py": python_file(f"""
                from tablecast.conn.localfile import LocalFileSrc
                @publisher(LocalFileSrc(["*.csv"], {option}), ["{table}"])
                def load(t: TableFrameSpec, ctx):
                    {body}
                    return t
            """),
        }

    tc.apply(files("first"))
    tc.trigger("src/load")
    assert (state or "") in tc.apply(files("second"), code=6 if state else 0).stderr


def test_a_stream_of_changes_is_refused(tc, postgres):
    capture = PostgresCapture(tc, postgres)
    capture.sql("create table {t} (id int primary key)", "insert into {t} values (1)")
    capture.start()
    wait_until(capture.rows)
    assert "its position in its source" in capture.apply(["renamed"], source_tables=[capture["t"]], code=6).stderr


def test_a_renamed_function_is_refused_until_it_keeps_its_state(tc):
    feed = published(tc, history("log"))
    error = tc.apply(history("log", "gather"), "--prune", "--confirm", "delete", code=6).stderr
    assert "w/gather takes the place of w/keep" in error
    follow_advice(tc, error, "fn update")
    tc.apply({}, "--prune", "--confirm", "delete")
    feed.publish(2)
    assert tc.data("w/log") == [(1,), (2,)]


def test_a_renamed_subscriber_or_its_folder_delivers_nothing_twice(tc):
    files = sqlite_sink(tc, ["src/t@NEW"])
    feed = published(tc, files)
    error = tc.apply({"out/write.py": files["out/write.py"].replace("def write", "def send")}, code=6).stderr
    follow_advice(tc, error, "fn update")
    tc.apply({})
    (tc.folder / "project/out").rename(tc.folder / "project/exports")
    follow_advice(tc, tc.apply({}, code=6).stderr, "collection update")
    tc.apply({})
    feed.publish(2)
    assert sink_rows(tc) == [(1,), (2,)]
    elsewhere = (tc.folder / "project/exports/write.py").read_text().replace("'sink'", "'other'")
    assert "gets only what comes from now on" in tc.apply({"exports/write.py": elsewhere}).stderr


def test_a_renamed_subscriber_does_not_append_beside_its_old_self(tc):
    files = sqlite_sink(tc, ["src/t"])
    feed = published(tc, files)
    renamed = {"out/write.py": files["out/write.py"].replace("def write", "def send")}
    assert "both would deliver each batch" in tc.apply(renamed, code=6).stderr
    tc.apply({}, "--prune", "--confirm", "delete")
    feed.publish(2)
    assert sink_rows(tc) == [(1,), (2,)]


def test_what_gc_has_removed_is_not_passed_over(tc):
    feed = published(tc, {"w/log.sql": 'from log union all from src."t@NEW"', "w/last.sql": "from src.t"})
    tc("fn", "disable", "w/last")
    feed.publish(2)
    tc("table", "update", "src/t", "--keep", 1)
    tc("server", "gc")
    (tc.folder / "project/w/log.sql").unlink()
    error = tc.apply({"w/book.sql": 'from book union all from src."t@NEW"'}, code=6).stderr
    assert "gc has removed versions of 'src/t'" in error
    tc("fn", "delete", "w/log", "--confirm", "delete")
    tc.apply({"w/last.sql": 'from src."t@CHANGES"'})
    assert "'src/t@NEW' lacks 1 version" in tc("fn", "trigger", "w/book").stderr
    (plan,) = tc.json("fn", "enable", "w/last")["plans"]
    assert "--cursor src/t@NONE" in tc("plan", "monitor", plan, code=8).stderr
