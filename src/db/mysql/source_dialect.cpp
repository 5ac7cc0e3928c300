#include "db/mysql/source_dialect.h"

#include <algorithm>

#include <mysqld_error.h>

#include "base/text.h"

namespace tablecast::connect::mysql {
namespace {

// It needs PROCESS. A transaction's id changes at its first write, so it is known by its session and its start.
constexpr std::string_view open_transactions = R"(SELECT CONCAT(trx_mysql_thread_id, ' ', trx_started)
  FROM information_schema.innodb_trx WHERE trx_is_read_only = 0 AND trx_mysql_thread_id <> CONNECTION_ID())";

// Even in strict mode, a SELECT only warns of a value that it has cut short or made null.
std::vector<std::string> changed_values(sql::SqlSession& database) {
  constexpr auto past_a_setting = std::to_array<int>({ER_CUT_VALUE_GROUP_CONCAT, ER_WARN_ALLOWED_PACKET_OVERFLOWED});
  constexpr auto by_the_query =
      std::to_array<int>({ER_TRUNCATED_WRONG_VALUE, ER_DIVISION_BY_ZERO, ER_WRONG_VALUE_FOR_TYPE,
                          ER_WARN_DATA_OUT_OF_RANGE, ER_INVALID_CHARACTER_STRING, ER_DATETIME_FUNCTION_OVERFLOW});
  std::vector<std::string> warnings;
  for (const auto& row : database.select("SHOW WARNINGS")) {
    const auto number = parse_integer(row[1]).value_or(0);
    if (std::ranges::contains(past_a_setting, number)) {
      fail(Code::invalid, "A value is longer than the server's max_allowed_packet. Raise that. The server says: {}",
           row[2]);
    }
    if (warnings.empty() && std::ranges::contains(by_the_query, number)) {
      warnings.push_back(formatted("The server changed a value, or made it null: {}", row[2]));
    }
  }
  return warnings;
}

std::vector<std::string> review(sql::SqlSession& database, const sql::BoundQuery& query, bool shares_snapshot) {
  auto warnings = changed_values(database);
  if (!shares_snapshot) return warnings;
  for (const auto& row : database.select(formatted(R"(SELECT t.table_name, t.engine FROM information_schema.tables AS t
      JOIN information_schema.engines AS e ON e.engine = t.engine
      WHERE t.table_schema = DATABASE() AND LOCATE(t.table_name, {}) > 0 AND e.transactions <> 'YES')",
                                                   database.literal(join(query.pieces, " "))))) {
    warnings.push_back(formatted(
        "The table '{}' uses {}, which has no snapshots, so the queries may see it at different times. Convert it to "
        "InnoDB, or accept that with transactional=False",
        row[0], row[1]));
  }
  return warnings;
}

}  // namespace

sql::SourceDialect source_dialect() {
  return {
      .syntax = {.backslash_escapes = true, .backtick_quotes = true, .hash_comments = true, .dashes_need_space = true},
      .set_up = "SET group_concat_max_len = @@max_allowed_packet",  // By default it stops at 1,024 bytes.
      .cursor = {.list_transactions = open_transactions,
                 .begin_dirty_read = {"SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED",
                                      "START TRANSACTION READ ONLY"},
                 .is_no_time = "= 0"},
      .review = review};
}

}  // namespace tablecast::connect::mysql
