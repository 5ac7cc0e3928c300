"""Random schemas with the constraints and special columns that real ones have, and random transactions on them.

Values come from small ranges, so that they are reused, swapped and passed on. The database says which steps are valid.
"""

from dataclasses import dataclass, field

import psycopg
import pymysql

NUMBERS = range(1, 13)
WORDS = [f"'{letter}'" for letter in "abcdefghijkl"]
ACTIONS = ["cascade", "cascade", "restrict", "no action", "set null"]
REFUSALS = (psycopg.IntegrityError, psycopg.DataError, pymysql.IntegrityError, pymysql.OperationalError)


@dataclass
class Table:
    name: str
    keys: list
    values: dict  # What each column that a statement may set can hold.
    parts: list
    unique: list = field(default_factory=list)  # Columns that a foreign key may refer to.
    references: dict = field(default_factory=dict)  # From a column to a table and its column.
    later: list = field(default_factory=list)  # Statements that follow the creation of all tables.


def _table(chance, name, system):
    is_postgres = system == "postgres"
    table = chance.choice(
        [
            Table(name, ["id"], {"id": NUMBERS}, ["id int"], ["id"]),
            Table(name, ["id"], {"id": NUMBERS}, ["id int"], ["id"]),
            Table(name, ["id"], {"id": [*WORDS, "'A'", "'B'"]}, ["id varchar(9)"], ["id"]),
            Table(name, ["id", "line"], {"id": range(1, 5), "line": range(1, 4)}, ["id int", "line int"]),
        ]
    )
    table.values["n"] = [*NUMBERS, "null"]
    table.parts.append("n int")

    def maybe(odds, part, **values):
        if is_chosen := chance.random() < odds:
            table.parts.append(part)
            table.values |= values
        return is_chosen

    if maybe(0.7, "code int not null unique", code=NUMBERS):
        table.unique.append("code")
    maybe(0.4, "email varchar(9) unique", email=[*WORDS, "null"])
    maybe(0.3, "place int not null check (place between 1 and 12), unique (place, n)", place=NUMBERS)
    maybe(0.4, "twice int generated always as (n * 2) stored" + chance.choice(["", " unique"]))
    maybe(0.3, "doc json", doc=["'[1]'", "'[2]'", "null"])
    if is_postgres:
        maybe(0.4, "serial_no int generated always as identity", serial_no=["default"])
        maybe(0.2, "seat int unique deferrable", seat=NUMBERS)
        maybe(0.2, "span int4range, exclude using gist (span with &&)", span=[f"'[{n},{n + 2})'" for n in range(20)])
        if maybe(0.3, "tag text, is_live boolean", tag=[*WORDS[:4], "'A'"], is_live=["true", "false"]):
            table.later.append(f"create unique index on {name} (lower(tag)) where is_live")
    else:
        maybe(0.3, "serial_no int not null auto_increment unique")
        maybe(0.3, "next_n int generated always as (n + 1) virtual")
        maybe(0.4, "touched datetime(6) not null default now(6) on update now(6)")
        maybe(0.2, "tag text, unique (tag(1))", tag=[*WORDS, "'ab'", "null"])
    return table


def _refer(chance, system, child, parent, is_backward):
    column, referenced = f"ref{len(child.references)}", chance.choice(parent.unique)
    is_required = not is_backward and chance.random() < 0.5
    actions = [action for action in ACTIONS if not is_required or action != "set null"]
    if system == "mariadb":
        actions = ["restrict"]  # Its log leaves cascades out, so capture refuses them.
    kind = "int" if parent.values[referenced] == NUMBERS else "varchar(9)"
    child.parts.insert(0, f"{column} {kind}{' not null' * is_required}{' unique' * (chance.random() < 0.2)}")
    child.values[column] = [*parent.values[referenced], *["null"] * (0 if is_required else 3)]
    child.references[column] = parent, referenced
    if is_required and "line" in child.keys and chance.random() < 0.6:
        child.keys.append(column)
    timing = chance.choice(["", "", " deferrable", " deferrable initially deferred"]) if system == "postgres" else ""
    child.later.append(
        f"alter table {child.name} add foreign key ({column}) references {parent.name} ({referenced}) "
        f"on delete {chance.choice(actions)} on update {chance.choice(actions)}{timing}"
    )


def random_schema(chance, system, prefix):
    tables = [_table(chance, f"{prefix}_t{n}", system) for n in range(chance.randint(3, 4))]
    for n, child in enumerate(tables):
        for other, parent in enumerate(tables):
            if parent.unique and chance.random() < (0.6 if other < n else 0.2):
                _refer(chance, system, child, parent, is_backward=other >= n)
        # No foreign key may refer to a deferrable one.
        timing = " deferrable" if system == "postgres" and "id" not in child.unique else ""
        child.parts.append(f"primary key ({', '.join(child.keys)}){timing}")
    return tables


def definition(tables):
    creations = [f"create table {table.name} ({', '.join(table.parts)})" for table in tables]
    return creations + [statement for table in tables for statement in table.later]


def _literal(value):
    return "null" if value is None else f"'{value}'"


class _Steps:
    """Each method gives statements that succeed or fail together."""

    def __init__(self, chance, cursor, table):
        self.chance, self.cursor, self.table = chance, cursor, table
        self.columns = [column for column in table.values if column != "serial_no"]
        self.cursor.execute(f"select {', '.join(table.values)} from {table.name} order by {', '.join(table.keys)}")
        rows = [dict(zip(table.values, map(_literal, row), strict=True)) for row in self.cursor.fetchall()]
        self.rows = chance.sample(rows, min(len(rows), 2))

    def value(self, column):
        if column in self.table.references and self.chance.random() < 0.8:
            parent, referenced = self.table.references[column]
            self.cursor.execute(f"select {referenced} from {parent.name} order by 1")
            return _literal(self.chance.choice([*self.cursor.fetchall()] or [(None,)])[0])
        return str(self.chance.choice(self.table.values[column]))

    def where(self, row):
        return " and ".join(f"{key} = {row[key]}" for key in self.table.keys)

    def assign(self, row, column, value):
        return f"update {self.table.name} set {column} = {value} where {self.where(row)}"

    def insert(self, **given):
        values = [given.get(column) or self.value(column) for column in self.columns]
        return [f"insert into {self.table.name} ({', '.join(self.columns)}) values ({', '.join(values)})"]

    def update(self):
        column = self.chance.choice(list(self.table.values))
        return [self.assign(self.rows[0], column, self.value(column))]

    def delete(self):
        return [f"delete from {self.table.name} where {self.where(self.rows[0])}"]

    def reinsert(self):
        """Another row takes one of the values of a row that goes."""
        column = self.chance.choice(self.columns)
        return self.delete() + self.insert(**{column: self.rows[0][column]})

    def swap(self):
        column = self.chance.choice([column for column in self.columns if column not in self.table.keys])
        first, second = self.rows
        return [
            self.assign(first, column, self.value(column)),
            self.assign(second, column, first[column]),
            self.assign(first, column, second[column]),
        ]

    def rotate(self):
        """Many rows at once, which only a deferrable constraint may allow."""
        column = self.chance.choice([name for name in ("line", "seat", "n") if name in self.columns])
        return [f"update {self.table.name} set {column} = {column} % {3 if column == 'line' else 12} + 1"]

    def choose(self):
        if len(self.rows) < 2:
            return self.insert()
        steps = [self.insert, self.update, self.swap, self.delete, self.reinsert, self.rotate]
        return self.chance.choices(steps, weights=[5, 5, 5, 1, 1, 1])[0]()


def _has_orphans(cursor, tables):
    """MySQL 9.6 can leave some when a delete cascades round a cycle."""
    searches = [
        f"select 1 from {table.name} where {column} is not null and {column} not in (select {key} from {parent.name})"
        for table in tables
        for column, (parent, key) in table.references.items()
    ]
    cursor.execute(" union all ".join(["select 1", *searches]))
    return len(cursor.fetchall()) > 1


def transact(chance, connection, tables, steps):
    cursor = connection.cursor()
    cursor.execute("begin")
    if isinstance(connection, psycopg.Connection):
        cursor.execute("set constraints all immediate")
    for _ in range(steps):
        cursor.execute("savepoint step")
        try:
            for statement in _Steps(chance, cursor, chance.choice(tables)).choose():
                cursor.execute(statement)
        except REFUSALS:
            cursor.execute("rollback to savepoint step")
        else:
            if _has_orphans(cursor, tables):
                cursor.execute("rollback to savepoint step")
    cursor.execute("commit")
