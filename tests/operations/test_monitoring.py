import http.client
import json
import shutil
from datetime import datetime

from prometheus_client.parser import text_string_to_metric_families

from support.datasets import Api, Dataset
from support.pipelines import Feed, transformer
from support.product import python_file, wait_until
from support.topics import Receiver


def fetch(api, path, token=""):
    connection = http.client.HTTPConnection(api.url.removeprefix("http://"), timeout=30)
    try:
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
        reply = connection.getresponse()
        return reply.status, reply.read().decode()
    finally:
        connection.close()


class Scrape:
    def __init__(self, api):
        self.families = list(text_string_to_metric_families(fetch(api, "/metrics", api.token)[1]))
        self.samples = [sample for family in self.families for sample in family.samples]

    def __call__(self, name, **labels):
        (value,) = [each.value for each in self.samples if each.name == name and each.labels.items() >= labels.items()]
        return value


def test_metrics_count_what_happened(tc, pytestconfig):
    feed = Feed(tc)
    tc.apply(feed.files | {"w/f.py": python_file(transformer("f", ["src/t"], "assert len(a.collect()) < 3\nreturn a"))})
    api = Api(tc)
    assert fetch(api, "/metrics")[0] == 401
    assert Scrape(api)("tablecast_runs_total", function="w/f", status="failed") == 0
    feed.publish(1)
    feed.publish(1, 2)
    feed.publish(1, 2, 3, code=8)
    api("GET", "/api/v1/projects/default/plans/unknown")
    with Receiver() as receiver:
        receiver.answer = lambda request: 500
        topic = {"webhook": receiver.url, "id": "hook"}
        dataset = Dataset(tc).define(subscriptions={"enabled": True, "topic": topic, "subscriptions": [{}]})
        dataset.create(status="new")
        dataset.capture()
        wait_until(lambda: Scrape(api)("tablecast_topic_failing", topic="hook"))
        metric = Scrape(api)

    runs = {status: metric("tablecast_runs_total", function="w/f", status=status) for status in ("committed", "failed")}
    assert runs == {"committed": 2, "failed": 1}
    assert (metric("tablecast_attempts_total", function="w/f"), metric("tablecast_rows_total", function="w/f")) == (
        3,
        3,
    )
    assert metric("tablecast_plans_total", status="failed") == metric("tablecast_open_plans", status="failed") == 1
    assert metric("tablecast_open_runs", status="failed") == 1
    assert metric("tablecast_plan_duration_seconds_count") == 1 + metric("tablecast_plans_total", status="succeeded")
    assert metric("tablecast_topic_lag_events", topic="hook") == 1
    assert metric("tablecast_topic_lag_seconds", topic="hook") > 0
    assert metric("tablecast_stream_failing", function=f"{dataset.name}/dataset-changes") == 0
    route = "GET /api/v1/projects/{project}/plans/{id}"
    assert metric("tablecast_http_requests_total", route=route, status="404") == 1
    stored = list((tc.home / "store").glob("*.parquet"))
    assert metric("tablecast_store_files") == len(stored)
    assert metric("tablecast_store_bytes") == sum(file.stat().st_size for file in stored)
    assert metric("tablecast_workers") >= 1
    assert metric("process_resident_memory_bytes") > 2**20

    series = [(each.name, *sorted(each.labels.items())) for each in metric.samples]
    assert len(series) == len(set(series))
    buckets = [each.value for each in metric.samples if each.name == "tablecast_attempt_duration_seconds_bucket"]
    assert buckets == sorted(buckets)
    assert buckets[-1] == metric("tablecast_attempt_duration_seconds_count") >= 6
    manual = (pytestconfig.rootpath / "docs/operations.md").read_text()
    assert [family.name for family in metric.families if f"`{family.name}" not in manual] == []


def test_health_tells_what_is_wrong(tc):
    tc.put("home/settings.yaml", f"python: {shutil.which('false')}\n")
    api = Api(tc)
    wait_until(lambda: fetch(api, "/healthz")[0] == 503)
    assert json.loads(fetch(api, "/healthz")[1]) == {"status": "failing", "problems": ["No Python worker can start"]}
    (tc.home / "events.db").unlink()
    assert "has gone" in fetch(api, "/healthz")[1]


def test_the_log_can_be_json_lines_and_stays_bounded(tc):
    tc.put("home/settings.yaml", "log_format: json\nlog_level: debug\nlog_file_mb: 1\n")
    api = Api(tc)
    plan = Feed(tc)
    tc.apply(plan.files | {"w/f.py": python_file(transformer("f", ["src/t"], "1 / 0"))})
    plan = plan.publish(1, code=8)
    log = tc.home / "tablecastd.log"
    wait_until(lambda: "A run failed" in log.read_text())
    records = [json.loads(line) for line in log.read_text().splitlines()]
    assert all(datetime.fromisoformat(record["time"]).tzinfo for record in records)
    assert {record["level"] for record in records} == {"debug", "info", "error"}
    (failure,) = [record for record in records if record["level"] == "error"]
    assert (failure["function"], failure["plan"]) == ("w/f", plan["id"])
    assert api.token not in log.read_text()

    for _ in range(400):
        api("GET", "/" + "x" * 7_000)
    files = sorted(tc.home.glob("tablecastd.log*"))
    assert [file.name for file in files] == ["tablecastd.log", "tablecastd.log.1"]
    assert all(file.stat().st_size < 2**20 + 8_000 for file in files)
    assert all(json.loads(line) for file in files for line in file.read_text().splitlines())


def test_a_level_leaves_out_the_rest(tc):
    tc.put("home/settings.yaml", "log_level: loud\n")
    assert "'log_level' must be one of: debug, info, error" in tc("server", "start", code=1).stderr
    tc.put("home/settings.yaml", "log_level: error\n")
    tc("server", "start")
    tc("server", "stop")
    (line,) = (tc.home / "tablecastd.log").read_text().splitlines()
    assert line.split()[1] == "error"
