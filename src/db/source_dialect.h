// What differs between databases when a source runs a user's queries.
#pragma once

#include "db/session.h"

namespace tablecast::db {

// The ways of quoting and commenting that a database adds to the standard's.
struct QuerySyntax {
  bool backslash_escapes = false;  // In single and double quotes.
  bool escape_strings = false;     // E'a\n'
  bool dollar_quotes = false;      // $tag$a$tag$
  bool backtick_quotes = false;
  bool bracket_quotes = false;
  bool hash_comments = false;
  bool dashes_need_space = false;  // Or else they start no comment.
  bool nested_comments = false;
};

// What a cursor needs of a database. One with a single writer, and times as text, has none of it.
struct CursorDialect {
  // A query for names of other sessions' transactions, each the same for as long as it is open.
  std::string_view list_transactions;
  // For a login that may not run it: statements that begin a transaction which reads uncommitted rows.
  std::vector<std::string> begin_dirty_read;
  // The end of a condition on a date or timestamp, for the value that stands for none and sorts first.
  std::string_view is_no_time;
};

// What a source needs of a database beyond its session. Each part is optional.
struct SourceDialect {
  QuerySyntax syntax;
  std::string_view set_up;  // A statement.
  CursorDialect cursor;
  // Called straight after each query, in its transaction. Throws if the result cannot be trusted, and returns warnings.
  std::function<std::vector<std::string>(SqlSession&, const BoundQuery&, bool shares_snapshot)> review;
};

}  // namespace tablecast::db
