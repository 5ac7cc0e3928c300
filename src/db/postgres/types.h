// PostgreSQL's column types: what an existing column can hold, which type to give a new one, and what each is read as.
// A SqlType's id is the oid of its type, or of a domain's base type.
#pragma once

#include <optional>
#include <string>

#include "db/postgres/client.h"
#include "db/sql_type.h"

namespace tablecast::db::postgres {

namespace oid {
constexpr Oid unknown = 0;
constexpr Oid boolean = 16;
constexpr Oid bytea = 17;
constexpr Oid name = 19;
constexpr Oid int8 = 20;
constexpr Oid int2 = 21;
constexpr Oid int4 = 23;
constexpr Oid text = 25;
constexpr Oid json = 114;
constexpr Oid float4 = 700;
constexpr Oid float8 = 701;
constexpr Oid money = 790;
constexpr Oid bpchar = 1042;
constexpr Oid varchar = 1043;
constexpr Oid date = 1082;
constexpr Oid time = 1083;
constexpr Oid timestamp = 1114;
constexpr Oid timestamptz = 1184;
constexpr Oid interval = 1186;
constexpr Oid numeric = 1700;
constexpr Oid uuid = 2950;
constexpr Oid jsonb = 3802;
}  // namespace oid

// An expression for the oid of a table, which is null if there is none.
std::string oid_of(const SqlSession& database, const TableName& table);
Oid to_oid(const std::string& text);
int to_modifier(const std::string& text);

// Asks the catalog about any type that is not listed above.
SqlType resolve_type(Client& client, Oid id, int modifier);
// The columns of a table or a composite type.
std::vector<SqlColumn> columns_of(Client& client, const std::string& relation_oid);
SqlType nearest_type(const SqlType& ideal);

// What a column is read as. Nothing if it has no binary form that is known here, and so must be cast to text.
// A plain numeric is a growing decimal.
std::optional<ColumnType> frame_type(const SqlType& type);
// Whether make_decodable() makes text of what is not text by nature.
bool is_left_as_text(const SqlType& type);
// Returns the cast that a value needs to have a frame type, if any, and makes `type` that of its result.
std::string make_decodable(SqlType& type, bool as_text = false);

}  // namespace tablecast::db::postgres
