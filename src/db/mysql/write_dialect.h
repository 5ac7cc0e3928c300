#pragma once

#include "db/write_dialect.h"

namespace tablecast::connect::mysql {

// MySQL has no decimal without a scale, so this comment marks a column that may be altered even under "strict".
constexpr std::string_view open_scale_comment = "tablecast: the scale grows with the frame";

std::unique_ptr<sql::WriteDialect> write_dialect(sql::SqlSession& database);

}  // namespace tablecast::connect::mysql
