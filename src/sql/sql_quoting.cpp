#include "sql/sql_quoting.h"

#include "base/text.h"

namespace tablecast::sql {

std::string quote_name(std::string_view name) { return '"' + replace_all(name, "\"", "\"\"") + '"'; }

std::string quote_text(std::string_view text) { return '\'' + replace_all(text, "'", "''") + '\''; }

}  // namespace tablecast::sql
