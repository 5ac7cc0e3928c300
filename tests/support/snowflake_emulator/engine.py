"""Runs Snowflake's SQL on fakesnow, and stands in for what that lacks: requests of several statements, streams,
time travel, collations and external stages. It is used from one thread."""

import io
import json
import re
import runpy
import time
from pathlib import Path
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import sqlglot
from fakesnow import transforms
from fakesnow.instance import FakeSnow
from fakesnow.variables import Variables
from snowflake.connector.errors import Error as SnowflakeError
from sqlglot.tokens import TokenType

NAME = r'(?:(?:"(?:[^"]|"")+"|\w+)\.)*(?:"(?:[^"]|"")+"|\w+)'
DONE = pa.table({"status": ["Statement executed successfully."]})
LAST_COUNTS = "OBJECT_CONSTRUCT(*) AS counts FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()))"
COUNT = r"GET_IGNORE_CASE\(counts, '([^']*)'\)"
Collations = runpy.run_path(Path(__file__).parents[1] / "emulated_collations.py")["Collations"]

# DuckDB's own MERGE takes aliases and casts, which fakesnow's rewriting of it does not.
transforms.merge = lambda statement: [statement]
# It would narrow a declared NUMBER(38,0) to 64 bits.
narrowed = transforms.integer_precision
transforms.integer_precision = lambda node: node if node.args.get("expressions") else narrowed(node)
# It would also take a dollar sign inside a string for a variable.
Variables.inline_variables = lambda _, text: text


class RefusedError(Exception):
    def __init__(self, message, code="100000", state="P0000"):
        super().__init__(message)
        self.code, self.state = code, state


def split_statements(text):
    ends = [token.start for token in sqlglot.tokenize(text, "snowflake") if token.token_type == TokenType.SEMICOLON]
    return [text[start + 1 : end].strip() for start, end in zip([-1, *ends], [*ends, len(text)], strict=True)]


class Engine:
    def __init__(self):
        self.account = FakeSnow()
        self.account.duck_conn.execute("SET GLOBAL autoinstall_known_extensions = false; SET GLOBAL threads = 1")
        self.sessions = {}
        self.session = None
        self.moments = {}  # Sessions that stay in a read transaction, by when it began.
        self.streams = {}  # The table of each, by schema and name. Its offset is a copy of that table.
        self.stale = set()
        self.unreadable = set()  # Streams that hold a null of a column that has become NOT NULL.
        self.collations = Collations()
        self.stages = {}  # The URL and the endpoint of each.
        self.special = {
            rf"DESCRIBE TABLE ({NAME})": self.describe_table,
            r"SELECT CURRENT_VERSION\(\), CURRENT_ROLE.*": self.describe_session,
            r"SELECT TO_VARCHAR\(CURRENT_TIMESTAMP.*": self.mark_moment,
            r"(SELECT .*) AT\(TIMESTAMP => '([^']*)'::TIMESTAMP_TZ\)(.*)": self.read_at_moment,
            rf"CREATE (?:OR REPLACE )?STREAM (\w+) ON TABLE ({NAME})": self.create_stream,
            r"DROP STREAM IF EXISTS (\w+)": self.drop_stream,
            r"SHOW STREAMS LIKE '(\w*)%'": self.show_streams,
            rf"CREATE STAGE ({NAME}) URL = '(.*)' ENDPOINT = '(.*)'": self.create_stage,
            rf"DESCRIBE STAGE ({NAME})": self.describe_stage,
            rf"COPY INTO ({NAME}) FROM '@({NAME})/(\S*)' (.*)": self.copy_into,
        }

    def run(self, database, schema, statement, bound, count):
        if (database, schema) not in self.sessions:
            self.sessions[database, schema] = self.connect(database, schema)
        self.session = self.sessions[database, schema]
        if re.match(r"(?i)\s*CREATE SCHEMA", statement):
            del self.sessions[database, schema]  # The session moves to the new schema, and no later request may.
        if count > 1 or ";" in statement:
            statements = split_statements(statement)
            if len(statements) != count:
                raise RefusedError(f"Actual statement count {len(statements)} did not match {count}", "000008", "0A000")
            if count > 1:
                return self.run_several(statements)
        if re.match(
            r"(?is)\s*(BEGIN|COMMIT|ROLLBACK|USE|ALTER SESSION|CREATE TEMP|EXECUTE IMMEDIATE.*BEGIN)", statement
        ):
            raise RefusedError("The SQL API does not support this statement by itself", "391911", "0A000")
        for pattern, method in self.special.items():
            if match := re.fullmatch(pattern, statement, re.DOTALL):
                return method(*match.groups())
        return self.execute(self.with_streams(statement)[0], bound)

    def connect(self, database, schema):
        return self.account.connect(database, schema, paramstyle="qmark")

    def execute(self, statement, bound=None, session=None):
        statement = self.collations.without(statement, self.session.schema)
        statement = re.sub("( DATA_RETENTION_TIME_IN_DAYS = 0)? DEFAULT_DDL_COLLATION = ''$", "", statement)
        statement = statement.replace("CAST(OCTET_LENGTH(", "CAST(STRLEN(")  # DuckDB's name for it, on text.
        while statement.endswith("SET NOT NULL") and self.moments:  # DuckDB refuses it while old rows can be read.
            self.moments.popitem()[1].close()
        if statement.startswith("CREATE"):  # Snowflake enforces no keys.
            statement = re.sub(r",\s*PRIMARY KEY \([^)]*\)| PRIMARY KEY", "", statement)
        try:
            cursor = (session or self.session).cursor().execute(statement, bound or None)
        except SnowflakeError as error:
            raise RefusedError(error.raw_msg, f"{error.errno:06}", error.sqlstate) from error
        except duckdb.Error as error:
            raise RefusedError(str(error)) from error
        finally:
            self.account.results_cache.clear()
        if replaced := re.match(rf"(?i)(?:CREATE OR REPLACE|DROP) TABLE (?:IF EXISTS )?({NAME})", statement):
            self.stale |= {key for key, table in self.streams.items() if self.key(table) == self.key(replaced[1])}
        if altered := re.match(rf"ALTER TABLE ({NAME}) ((?:ADD|DROP) COLUMN .*)", statement):
            for (schema, stream), table in self.streams.items():
                if schema == self.session.schema and table == altered[1]:
                    self.execute(f"ALTER TABLE {stream}_offset {altered[2].replace(' NOT NULL', '')}")
        if required := re.match(rf"ALTER TABLE ({NAME}) (?:ADD|ALTER) COLUMN ({NAME}) (?!DROP).*NOT NULL", statement):
            for key, table in self.streams.items():
                nulls = f"SELECT 1 FROM {key[1]}_offset WHERE {required[2]} IS NULL"
                if (key[0], table) == (self.session.schema, required[1]) and len(self.execute(nulls)):
                    self.unreadable.add(key)
        result = cursor._arrow_table
        return result.rename_columns(["number of rows inserted"]) if statement.startswith("MERGE") else result

    def key(self, name):
        return self.session.schema, name.rpartition(".")[2].strip('"').upper()

    def describe_session(self):
        return pa.table(
            {"version": ["9.0.0"], "role": ["PUBLIC"], "warehouse": ["TEST"], "schema": [self.session.schema]}
        )

    def describe_table(self, name):
        table = self.execute(f"DESCRIBE TABLE {name}")
        types = []
        for column in table.to_pylist():
            collation = self.collations.of(*self.key(name), column["name"])
            types.append(f"{column['type']} COLLATE '{collation}'" if collation else column["type"])
        return table.set_column(table.column_names.index("type"), "type", pa.array(types))

    def run_several(self, statements):
        """Knows one shape: a transaction that a failure aborts. Any other would keep its locks after a failure."""
        settings, begin, *body, commit = statements
        assert re.match("ALTER SESSION SET .*TRANSACTION_ABORT_ON_ERROR = TRUE", settings)
        assert (begin, commit) == ("BEGIN TRANSACTION", "COMMIT")
        self.execute("BEGIN")
        counts = {}
        for statement in body:
            try:
                if verb := re.match("INSERT|UPDATE|DELETE|MERGE", statement):
                    change = {"UPDATE": "updated", "DELETE": "deleted"}.get(verb[0], "inserted")
                    counts = {f"number of rows {change}": self.change(statement)}
                else:
                    assert statement.startswith("SELECT"), "DDL would commit the transaction"
                    query = statement.replace(LAST_COUNTS, "NULL AS counts")
                    self.execute(re.sub(COUNT, lambda key, last=counts: str(last.get(key[1], "NULL")), query))
                    counts = {}
            except RefusedError as error:
                self.execute("ROLLBACK")
                place = f'Uncaught Execution of multiple statements failed on statement "{statement[:30]}..."'
                raise RefusedError(f"JavaScript execution error: {place}\n{error}", "100132", "P0000") from error
        self.execute("COMMIT")
        return pa.table({"multiple statement execution": ["Multiple statements executed successfully."]})

    def with_streams(self, statement):
        """The statement with each stream spelled out as a difference of tables, and those streams."""
        read = [key for key in self.streams if f"FROM {key[1]} " in statement.upper() and key[0] == self.session.schema]
        for key in read:
            if key in self.stale:
                raise RefusedError(f"The stream {key[1]} is stale", "091901", "22000")
            if key in self.unreadable:
                raise RefusedError("NULL result in a non-nullable column", "100072", "22000")
            table, offset = self.streams[key], f"{key[1]}_offset"
            side = """SELECT *, '{}' AS "METADATA$ACTION" FROM (SELECT * FROM {} EXCEPT ALL SELECT * FROM {})"""
            rows = f"({side.format('INSERT', table, offset)} UNION ALL {side.format('DELETE', offset, table)})"
            statement = re.sub(f"(?i)FROM {key[1]} ", f"FROM {rows} ", statement)
        return statement, read

    def change(self, statement):
        """A stream that the statement reads moves on with it."""
        statement, read = self.with_streams(statement)
        count = self.execute(statement).column(0)[0].as_py()
        for key in read:
            self.execute(f"DELETE FROM {key[1]}_offset")
            self.execute(f"INSERT INTO {key[1]}_offset SELECT * FROM {self.streams[key]}")
        return count

    def mark_moment(self):
        moment = str(time.time_ns())
        session = self.moments[moment] = self.connect(self.session.database, self.session.schema)
        self.execute("BEGIN", session=session)
        self.execute("SELECT COUNT(*) FROM _tablecast_state", session=session)
        for old in list(self.moments)[:-20]:
            self.moments.pop(old).close()
        return pa.table({"moment": [moment]})

    def read_at_moment(self, head, moment, tail):
        return self.execute(head + tail, session=self.moments[moment])

    def create_stream(self, stream, table):
        self.execute(f"CREATE OR REPLACE TABLE {stream}_offset AS SELECT * FROM {table}")
        self.streams[self.key(stream)] = table
        self.stale.discard(self.key(stream))
        self.unreadable.discard(self.key(stream))
        return DONE

    def drop_stream(self, stream):
        self.streams.pop(self.key(stream), None)
        return self.execute(f"DROP TABLE IF EXISTS {stream}_offset")

    def show_streams(self, prefix):
        keys = [key for key in self.streams if key[0] == self.session.schema and key[1].startswith(prefix.upper())]
        return pa.table({"name": [key[1] for key in keys], "stale": [str(key in self.stale).lower() for key in keys]})

    def create_stage(self, stage, url, endpoint):
        self.stages[self.key(stage)] = url, endpoint
        return DONE

    def find_stage(self, stage):
        if self.key(stage) not in self.stages:
            raise RefusedError(f"Stage '{stage}' does not exist or not authorized.", "002003", "02000")
        return self.stages[self.key(stage)]

    def describe_stage(self, stage):
        url, _ = self.find_stage(stage)
        return pa.table({"property": ["TYPE", "URL"], "property_value": ["CSV", json.dumps([url]) if url else ""]})

    def copy_into(self, table, stage, folder, options):
        """The bucket is on loopback, and anybody may read it."""
        assert all(option in options for option in ["TYPE = PARQUET", "NULL_IF = ()", "MATCH_BY_COLUMN_NAME"])
        url, endpoint = self.find_stage(stage)
        bucket, _, prefix = url.removeprefix("s3://").partition("/")
        opener = build_opener(ProxyHandler({}))
        listing = opener.open(f"{endpoint}/{bucket}?list-type=2&prefix={quote(prefix + folder)}").read().decode()
        for key in re.findall("<Key>(.*?)</Key>", listing):
            rows = pq.read_table(io.BytesIO(opener.open(f"{endpoint}/{bucket}/{quote(key)}").read()))
            self.session._duck_conn.register("copied", rows)
            self.session._duck_conn.execute(f"INSERT INTO {table} BY NAME SELECT * FROM copied")
        return DONE
