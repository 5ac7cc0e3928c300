"""What `ctx` keeps between runs."""

import enum
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pandas as pd
import pytest

from support.python_worker import step
from tablecast import TrxCtx

VALUES = [
    *(None, True, 0, 1.0, -0.0, 0.1 + 0.2, float("nan"), float("-inf"), 2**63, -(2**63), "", "é\0😀"),
    *(Decimal("1.10"), Decimal("2418474.1033662776000000000000000000001"), date(2026, 1, 30)),
    datetime(2026, 1, 30, 12, 34, 56, 1),
    datetime(2026, 1, 30, tzinfo=timezone(timedelta(hours=5, minutes=30))),
    {"$date": "not one", 1: [{}, [date(1, 1, 1)]], None: 2},
]


def test_values_come_back_exactly_in_a_later_run(worker):
    names = "import datetime\nfrom decimal import Decimal\nfrom math import inf, nan"
    first = worker.run(step(f"{names}\nctx.set_attr('v', {VALUES!r})", "t, ctx"))
    reader = step("return pl.DataFrame({'v': [repr(ctx.get_attr('v'))]})", "t, ctx")
    assert worker.rows(reader, attributes=first["attributes"]) == [(repr(VALUES),)]


def test_the_reply_holds_all_values_in_their_tagged_form(worker):
    reply = worker.run(step("ctx.set_attr('big', 2**64)", "t, ctx"), attributes={"day": {"$date": "2026-01-30"}})
    assert reply["attributes"] == {"day": {"$date": "2026-01-30"}, "big": {"$int": "18446744073709551616"}}


def test_facts_of_the_run(worker):
    facts = "ctx.exec_plan_id, ctx.trx_id, ctx.collection_name, ctx.function_name, ctx.triggered_on.isoformat()"
    rows = worker.rows(step(f"return pl.DataFrame([({facts})], orient='row')", "t, ctx"))
    assert rows == [("plan", "run", "w", "f", "2026-01-30T17:34:56.250000+00:00")]


def endless_list():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    "value, message",
    [
        ((1, 2), "tuple is not one of"),
        ([{1}], "set is not one of"),
        (enum.IntEnum("Level", "LOW").LOW, "Level is not one of"),
        (pd.Timestamp("2026-01-30 00:00:00.000000001"), "cannot keep nanoseconds"),
        ("\udc80", "surrogates not allowed"),
        (endless_list(), "nested more than 30 levels"),
    ],
    ids=range(6),
)
def test_a_value_that_would_change_is_refused(value, message):
    ctx = TrxCtx({"v": 1})
    with pytest.raises((TypeError, ValueError), match=f"ctx cannot keep 'v': .*{message}"):
        ctx.set_attr("v", value)
    assert ctx.get_attr("v") == 1


def test_the_size_limit_counts_all_values_but_not_replaced_ones(worker):
    body = "ctx.set_attr('a', 'y' * 600_000)\nctx.set_attr('b', 'é' * 300_000)"
    message = worker.failure(step(body, "t, ctx"), attributes={"a": "x" * 600_000})
    assert message.startswith("w/f.py:8: ValueError: ctx cannot keep 'b'")
    assert message.endswith("the limit is 1 MiB")


def test_values_are_copied_in_and_out():
    items = [1]
    ctx = TrxCtx({"v": items})
    items.append(2)
    ctx.get_attr("v").append(3)
    assert ctx.get_attr("v") == [1]
