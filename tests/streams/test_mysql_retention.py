"""What `connection check` says of how long the log is kept. RDS is imitated by its table and its procedure."""

import pytest


def check(capture):
    return capture.tc("connection", "check", capture.name).stdout


@pytest.mark.parametrize(
    ("kind", "name", "body"),
    [
        ("view", "rds_configuration", "as select 'binlog retention hours' as name, {} as value"),
        ("procedure", "rds_show_configuration", "() select 'binlog retention hours', {}, 'About it'"),
    ],
)
def test_on_rds_its_own_setting_decides(mariadb_capture, kind, name, body):
    capture = mariadb_capture
    capture.sql("create table {t} (id int primary key)")
    capture.start()
    assert "binlog_expire_logs_seconds is" in check(capture)
    try:
        capture.sql(f"create {kind} mysql.{name} {body.format(72)}")
        assert check(capture).strip().endswith("can be followed, and 'binlog retention hours' is 72")
        capture.sql(f"create or replace {kind} mysql.{name} {body.format('null')}")
        assert "CALL mysql.rds_set_configuration('binlog retention hours', 168)" in check(capture)
    finally:
        capture.sql(f"drop {kind} mysql.{name}")
