// The frame types of those MySQL types that a query's result and the binary log describe alike, so that a query and
// change capture give the same.
#pragma once

#include <cstddef>
#include <optional>

#include <mysql.h>

#include "model/schema.h"

namespace tablecast::db::mysql {

// `size` is the bits of a BIT.
inline std::optional<ColumnType> shared_frame_type(unsigned type, bool is_unsigned, std::size_t size) {
  const auto signed_or = [&](TypeKind with_sign, TypeKind without) {
    return ColumnType{is_unsigned ? without : with_sign};
  };
  switch (type) {
    case MYSQL_TYPE_TINY: return signed_or(TypeKind::int8, TypeKind::uint8);
    case MYSQL_TYPE_SHORT: return signed_or(TypeKind::int16, TypeKind::uint16);
    case MYSQL_TYPE_INT24:
    case MYSQL_TYPE_LONG: return signed_or(TypeKind::int32, TypeKind::uint32);
    case MYSQL_TYPE_LONGLONG: return signed_or(TypeKind::int64, TypeKind::uint64);
    case MYSQL_TYPE_YEAR: return ColumnType{TypeKind::int16};
    case MYSQL_TYPE_BIT: return ColumnType{size == 1 ? TypeKind::boolean : TypeKind::uint64};
    case MYSQL_TYPE_FLOAT: return ColumnType{TypeKind::float32};
    case MYSQL_TYPE_DOUBLE: return ColumnType{TypeKind::float64};
    case MYSQL_TYPE_DATE: return ColumnType{TypeKind::date};
    case MYSQL_TYPE_TIME:
    case MYSQL_TYPE_TIME2: return ColumnType{TypeKind::time};
    case MYSQL_TYPE_DATETIME:
    case MYSQL_TYPE_DATETIME2: return ColumnType{TypeKind::timestamp};
    case MYSQL_TYPE_TIMESTAMP:
    case MYSQL_TYPE_TIMESTAMP2: return ColumnType{.kind = TypeKind::timestamp, .zone = "UTC"};
    case MYSQL_TYPE_JSON: return ColumnType{TypeKind::string};
    default: return std::nullopt;
  }
}

}  // namespace tablecast::db::mysql
