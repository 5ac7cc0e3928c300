"""Collations for the three warehouse emulators, which run this file by its path and have only the standard library.

A schema's default passes to new text columns, and is reported. An expression under a collation ignores case.
"""

import re

_TEXT_COLUMN = re.compile(r"""(?i)([`"]?(\w+)[`"]? (?:STRING|VARCHAR(?:\(\d+\))?))(?: COLLATE ('[^']*'|\w+))?""")
_EXACT = ("", "utf8_binary")


def _name(text):
    return text.strip("'`\"").lower()


class Collations:
    def __init__(self):
        self.defaults = {}  # By schema.
        self.columns = {}  # By schema, table and column.

    def of(self, schema, table, column):
        collation = self.columns.get((_name(schema), _name(table), _name(column)), "")
        return "" if collation in _EXACT else collation

    def without(self, sql, schema):
        """Notes what the statement says of collations, and returns one that has none."""
        if default := re.fullmatch(r"(?i)ALTER SCHEMA (\w+) .*COLLAT\w+ (?:= )?(\S+)", sql):
            self.defaults[_name(default[1])] = _name(default[2])
            return "SELECT 1"
        if created := re.match(r"(?i)CREATE (?:TRANSIENT )?TABLE (?:IF NOT EXISTS )?(\S+) \(", sql):
            schema, table = [_name(part) for part in [schema, *created[1].split(".")]][-2:]
            inherited = "" if sql.endswith("DEFAULT_DDL_COLLATION = ''") else self.defaults.get(schema, "")
            for _, column, collation in _TEXT_COLUMN.findall(sql):
                self.columns[schema, table, _name(column)] = _name(collation or inherited)
        if re.match(r"(?i)(CREATE|ALTER) ", sql):
            return _TEXT_COLUMN.sub(r"\1", sql)
        for pattern in [r"COLLATE\(([^(),]+), '([^']*)'\)", r"\(([^() ]+) COLLATE (\w+)\)"]:
            sql = re.sub(pattern, lambda use: use[1] if _name(use[2]) in _EXACT else f"LOWER({use[1]})", sql)
        return sql
