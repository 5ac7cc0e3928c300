"""A destination made from the source's own DDL takes every state that the source can have, in each mode."""

import os
import random
import shutil
from contextlib import closing

import pytest

from support.endpoints import unique
from support.product import python_file, run_errors, wait_until
from support.random_schemas import definition, random_schema, transact
from support.streams import OP

SEEDS = range(int(os.environ.get("TABLECAST_SCHEMAS", "4")))
BATCHES = 8
MODES = ["merge", "sync", "replace"]


class Replicas:
    """One schema for each mode, written by a login with no special rights."""

    def __init__(self, tc, database, tables):
        self.tc, self.database, self.tables = tc, database, tables
        self.name = unique("replica")
        self.is_postgres = database.system == "postgres"
        database(*definition(tables))
        database(f"create user {self.name} {'password' if self.is_postgres else 'identified by'} 'weak-password'")
        for schema in (f"{self.name}_to_{mode}" for mode in MODES):
            entering = f"set search_path = {schema}" if self.is_postgres else f"use {schema}"
            database(f"create schema {schema}", entering, *definition(tables))
            if self.is_postgres:
                database(f"grant all on schema {schema} to {self.name}")
                database(f"grant select, insert, update, delete on all tables in schema {schema} to {self.name}")
            else:
                rights = "select, insert, update, delete, create, create temporary tables"
                database(f"grant {rights} on {schema}.* to {self.name}")

    def stream(self, collection, mirror):
        names = [table.name for table in self.tables]
        slot = {"replication_slot": collection} if self.is_postgres else {}
        options = {"tables": names, "start_from": "full", "mirror": mirror} | slot
        source, parameters = f"{self.database.prefix}CdcStreamSrc", ", ".join(names)
        return {
            f"{collection}/conn.yaml": self.database.connection("CdcStreamSrc"),
            f"{collection}/follow.py": python_file(f"""
                from tablecast.conn.{self.database.system} import {source}
                @stream_publisher({source}(**{options!r}), {names!r})
                def follow({parameters}):
                    return {parameters}
            """),
        }

    def subscriber(self, mode, collection):
        schema, names = f"{self.name}_to_{mode}", [table.name for table in self.tables]
        keys = {f"{schema}.{table.name}": table.keys for table in self.tables}
        options = {
            "merge": f"merge_cfg=[MergeCfg(on, {OP!r}) for on in {list(keys.values())}]",
            "sync": f"keys={keys}",
        }.get(mode, "")
        inputs = [f"{collection}/{name}{'@NEW' * (mode == 'merge')}" for name in names]
        login = {"credentials": {"user": self.name, "password": "weak-password"}, "ledger": f"{schema}.ledger"}
        uri = self.database.uri() if self.is_postgres else self.database.uri().replace("shop", schema)
        return {
            f"{schema}/conn.yaml": self.database.connection(uri=uri, **login),
            f"{schema}/write.py": python_file(f"""
                from tablecast.conn.{self.database.system} import *
                def own(frame):
                    if frame is not None:
                        return frame.select(name for name in frame.columns if name == {OP!r} or name[0] != "@")

                @subscriber({self.database.prefix}Dest({list(keys)}, {mode!r}, {options}), {inputs})
                def write({", ".join(f"{name}: TableFrameSpec" for name in names)}):
                    return {", ".join(f"own({name})" for name in names)}
            """),
        }

    def start(self):
        changes, mirror = f"{self.name}_changes", f"{self.name}_mirror"
        files = self.stream(changes, False) | self.stream(mirror, True) | self.subscriber("merge", changes)
        self.tc.apply(files | self.subscriber("sync", mirror) | self.subscriber("replace", mirror))

    def plans(self):
        return [plan for plan in self.tc.json("plan", "list") if plan["function"].startswith(f"{self.name}_")]

    def contents(self, connection, schema):
        cursor, rows = connection.cursor(), {}
        for table in self.tables:
            cursor.execute(f"select * from {schema}{table.name}")
            rows[table.name] = sorted(map(repr, cursor.fetchall()))
        return rows

    def wait_until_equal(self, connection):
        expected = self.contents(connection, "")
        for mode in MODES:

            def is_equal(schema=f"{self.name}_to_{mode}."):
                if self.contents(connection, schema) == expected:
                    return True
                failed = [plan for plan in self.plans() if plan["status"] == "failed"]
                assert not failed, run_errors(self.tc.json("plan", "get", failed[-1]["id"]))

            try:
                wait_until(is_equal)
            except pytest.fail.Exception:
                assert self.contents(connection, f"{self.name}_to_{mode}.") == expected, mode


@pytest.fixture
def tc(shared_tc):
    """Each case leaves no collection, and so no replication slot."""
    yield shared_tc
    shutil.rmtree(shared_tc.folder / "project")
    for collection in sorted(shared_tc.json("collection", "list"), key=lambda each: "_to_" not in each["name"]):
        shared_tc("collection", "delete", "--name", collection["name"], "--confirm", "delete")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("source", ["postgres", "mysql_with_binlog", "mariadb"])
def test_random_schemas_and_transactions(tc, request, source, seed):
    chance, database = random.Random(seed), request.getfixturevalue(source)
    tables = random_schema(chance, source.partition("_")[0], unique("random"))
    print(*definition(tables), sep=";\n")
    replicas = Replicas(tc, database, chance.sample(tables, len(tables)))
    with closing(database.connect()) as connection:
        transact(chance, connection, tables, 80)
        replicas.start()
        for _ in range(BATCHES):
            replicas.wait_until_equal(connection)
            transact(chance, connection, tables, chance.choice([5, 30, 60]))
        replicas.wait_until_equal(connection)
    # A full load would hide a sync whose changes were refused.
    for plan in replicas.plans():
        assert "loaded in full" not in tc("plan", "logs", plan["id"]).stdout
