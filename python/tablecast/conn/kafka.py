"""Apache Kafka."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import polars as pl
from polars.datatypes import DataTypeClass

from tablecast._errors import kind_of
from tablecast.conn._declaration import StreamSource

__all__ = ["KafkaStreamSrc"]


@dataclass(frozen=True)
class KafkaStreamSrc(StreamSource):
    """Gives a topic's messages as rows. `schema` maps fields to Polars types, or is a JSON Schema."""

    connector: ClassVar[str] = "kafka:KafkaStreamSrc"
    data_format: Literal["json"]
    schema: Mapping[str, Any] | str
    topic: str
    dlq_topic: str | None = None

    def _options(self) -> dict[str, Any]:
        schema = self.schema
        if isinstance(schema, str):
            try:
                schema = json.loads(schema)
            except ValueError as error:
                raise ValueError(f"KafkaStreamSrc: schema is not a JSON Schema: {error}") from None
        if not isinstance(schema, Mapping):
            raise TypeError(f"KafkaStreamSrc: schema must be a dict or a JSON Schema, not {kind_of(schema)}")
        has_types = any(isinstance(value, pl.DataType | DataTypeClass) for value in schema.values())
        tagged = {"columns" if has_types else "json_schema": schema}
        return StreamSource._options(dataclasses.replace(self, schema=tagged))
