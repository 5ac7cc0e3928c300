"""How every warehouse is written to."""

from datetime import date
from decimal import Decimal

import polars as pl

from support.endpoints import unique

MERGE = "if_table_exists='merge', merge_cfg=[MergeCfg(on=['id'])]"


def rows(warehouse, table, columns="id, name"):
    return warehouse(f"select {columns} from {table} order by id")


def changes(*given):
    return pl.DataFrame(given, schema={"op": pl.String, "id": pl.Int64, "name": pl.String}, orient="row")


def test_a_merge_applies_the_last_op_of_each_key(shared_tc, warehouse):
    outlet = warehouse.outlet(shared_tc, table := unique(), MERGE)
    outlet.send(changes(("i", 1, "a"), ("I", 1, "b"), ("u", 2, "c"), ("i", 3, "d"), ("d", 3, None), ("d", 9, None)))
    assert rows(warehouse, table) == [(1, "b"), (2, "c")]
    outlet.send(changes(("d", 1, None), ("u", 2, None), ("d", 4, None), ("i", 4, "e")))
    assert rows(warehouse, table) == [(2, None), (4, "e")]
    outlet.send(changes(("i", 5, "f"), ("t", None, None), ("i", 6, "g"), ("i", 7, "h"), ("d", 7, None)))
    assert rows(warehouse, table) == [(6, "g")]
    assert 'Row 2: the op is "x"' in outlet.refuse(changes(("d", 6, None), ("x", 8, "i")))
    assert "row 1: the value is null" in outlet.refuse(changes(("i", None, "j")))
    outlet.send(changes(("t", None, None)))
    assert rows(warehouse, table) == []
    assert warehouse.leftovers() == []


def test_a_merge_compares_keys_as_the_table_holds_them_and_keeps_other_columns(shared_tc, warehouse):
    warehouse(
        f"create table {(table := unique())} (id {warehouse.integer}, name {warehouse.text}, note {warehouse.text})"
    )
    warehouse(f"insert into {table} values (1, 'a', 'kept')")
    outlet = warehouse.outlet(shared_tc, table, "if_table_exists='merge', merge_cfg=[MergeCfg(['id'], None)]")
    outlet.send({"id": ["1", "2", "2.0"], "name": ["b", "c", "d"]})
    assert rows(warehouse, table, "id, name, note") == [(1, "b", "kept"), (2, "d", None)]


def test_a_sync_sends_changes_only_while_it_can_trust_the_table(shared_tc, warehouse):
    settings = f"if_table_exists='sync', keys={{'{(table := unique())}': ['id']}}"
    outlet = warehouse.outlet(shared_tc, table, settings)

    def sync(names, sent, through=outlet):
        through.send({"id": list(names), "name": list(names.values())})
        assert f"Wrote {sent} to '{table}'" in through.log()
        assert rows(warehouse, table) == list(names.items())

    sync({1: "a", 2: "b", 3: "c"}, "3 rows")
    sync({1: "a", 2: "B", 4: "d"}, "3 changed rows")
    warehouse(f"delete from {table} where id = 1")
    sync({1: "a", 2: "B", 4: "D"}, "3 rows")
    sync({7: "x", 8: "y", 9: "z"}, "3 rows", through=warehouse.outlet(shared_tc, table, settings))
    sync({1: "a", 2: "B", 4: "d"}, "3 rows")


def test_a_value_that_does_not_fit_fails_every_slot_before_anything_is_written(shared_tc, warehouse):
    first, second = unique(), unique()
    warehouse(f"create table {second} (id {warehouse.integer} not null)")
    outlet = warehouse.outlet(shared_tc, [first, second])
    error = outlet.refuse({"id": [1]}, {"id": [1.0, 2.5]}).lower()
    assert f"table '{second}': column 'id', row 2: 2.5 does not fit" in error
    assert "row 1: the value is null" in outlet.refuse({"id": [1]}, {"id": [None, 1]})
    assert not warehouse.has_table(first)
    assert rows(warehouse, second, "id") == []


def test_common_types_arrive_exactly(shared_tc, warehouse):
    columns = {
        "id": [-(2**63), 0, 2**63 - 1],
        "flag": [True, None, False],
        "price": pl.Series([Decimal("-12345678901234567890.123456789"), None, Decimal(0)], dtype=pl.Decimal(29, 9)),
        "ratio": [0.5, None, -1e300],
        "born": [date(1, 1, 1), None, date(9999, 12, 31)],
        "content": [b"\x00\xff'\\", None, b""],
    }
    warehouse.outlet(shared_tc, table := unique()).send(columns)
    assert rows(warehouse, table, ", ".join(columns)) == pl.DataFrame(columns).rows()


def test_a_new_column_needs_schema_evolution(shared_tc, warehouse):
    strict = warehouse.outlet(shared_tc, table := unique())
    strict.send({"id": [1]})
    assert 'schema_evolution="update"' in strict.refuse({"id": [2], "name": ["b"]})
    warehouse.outlet(shared_tc, table, "schema_evolution='update'").send({"ID": [3], "name": ["c"]})
    assert rows(warehouse, table) == [(1, None), (3, "c")]


def test_names_may_be_qualified_or_awkward(shared_tc, warehouse):
    table, quote = unique(), warehouse.quote
    outlet = warehouse.outlet(shared_tc, f"{warehouse.schema}.{table}", MERGE)
    for name in "ab":
        outlet.send(
            {"op": ["u"], "id": [1], "unit price": [name], "select": [2], "removes": [True], "c0": [3], "t": [4]}
        )
    assert rows(warehouse, table, f"id, {quote}unit price{quote}, removes, c0") == [(1, "b", True, 3)]
    assert "is not a table name" in warehouse.outlet(shared_tc, "a.b.c.d", code=1).applied.stderr


def test_a_merge_of_only_keys_and_ops_takes_them_in_any_order(shared_tc, warehouse):
    outlet = warehouse.outlet(shared_tc, table := unique(), MERGE)
    outlet.send(changes(("i", 1, "a"), ("i", 2, "b")))
    outlet.send({"op": ["d"], "id": [1]})
    assert rows(warehouse, table) == [(2, "b")]
