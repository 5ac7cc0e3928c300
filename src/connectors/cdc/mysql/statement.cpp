#include "connectors/cdc/mysql/statement.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "base/text.h"

namespace tablecast::connect::mysql {
namespace {

using Kind = Statement::Kind;
using Words = std::initializer_list<std::string_view>;

bool is_in_word(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '$' || c >= 0x80; }

// Stands on one token at a time.
class Tokens {
 public:
  Tokens(std::string_view text, std::string_view database, bool backslash_escapes)
      : rest_(text), database_(database), backslash_escapes_(backslash_escapes) {
    next();
  }

  bool has_ended() const { return has_ended_; }
  bool is_name() const { return is_name_; }
  bool is(Words words) const { return std::ranges::contains(words, bare_); }

  bool accept(Words words) {
    if (!is(words)) return false;
    next();
    return true;
  }

  void skip(Words words) {
    while (is(words)) next();
  }

  // Returns the token that it leaves.
  std::string next() {
    auto left = std::exchange(text_, "");
    skip_blanks();
    has_ended_ = rest_.empty();
    is_name_ = !has_ended_ && (is_in_word(rest_[0]) || rest_[0] == '`' || rest_[0] == '"');
    bare_.clear();
    if (has_ended_) return left;
    if (std::string_view("`\"'").contains(rest_[0])) {
      read_quoted();
    } else {
      text_ = rest_.substr(0, is_name_ ? std::ranges::find_if_not(rest_, is_in_word) - rest_.begin() : 1);
      rest_.remove_prefix(text_.size());
      bare_ = to_lower(text_);
    }
    return left;
  }

  db::TableName table() {
    auto first = next();
    if (accept({"."})) return {std::move(first), next()};
    return {std::string(database_), std::move(first)};
  }

 private:
  void skip_blanks() {
    const auto skip_past = [this](std::string_view end, std::size_t from) {
      const auto at = rest_.find(end, from);
      rest_.remove_prefix(at == std::string_view::npos ? rest_.size() : at + end.size());
    };
    const auto is_blank = [this](std::size_t at) {
      return at < rest_.size() && static_cast<unsigned char>(rest_[at]) <= ' ';
    };
    while (true) {
      if (is_blank(0)) {
        rest_.remove_prefix(1);
      } else if (rest_.starts_with("/*!") || rest_.starts_with("/*M!")) {
        // The server ran what is inside, or it would have logged it as a plain comment.
        skip_past("!", 0);
        rest_.remove_prefix(std::min(rest_.find_first_not_of("0123456789"), rest_.size()));
      } else if (rest_.starts_with("/*")) {
        skip_past("*/", 2);
      } else if (rest_.starts_with("*/")) {
        rest_.remove_prefix(2);
      } else if (rest_.starts_with('#') || (rest_.starts_with("--") && is_blank(2))) {
        skip_past("\n", 0);
      } else {
        return;
      }
    }
  }

  void read_quoted() {
    const char quote = rest_[0];
    std::size_t at = 1;
    for (; at < rest_.size(); ++at) {
      const bool has_next = at + 1 < rest_.size();
      if (rest_[at] == quote && (!has_next || rest_[at + 1] != quote)) break;
      if (has_next && (rest_[at] == quote || (rest_[at] == '\\' && quote != '`' && backslash_escapes_))) ++at;
      text_ += rest_[at];
    }
    rest_.remove_prefix(std::min(at + 1, rest_.size()));
  }

  std::string_view rest_;
  std::string_view database_;
  bool backslash_escapes_;
  std::string text_;
  std::string bare_;  // In lower case, or empty if it was quoted.
  bool is_name_ = false;
  bool has_ended_ = false;
};

Statement with_all_names(Kind kind, Tokens& tokens) {
  Statement statement{kind};
  while (!tokens.has_ended()) {
    if (!tokens.is_name()) {
      tokens.next();
    } else if (auto table = tokens.table(); !table.name.empty()) {
      statement.tables.push_back(std::move(table));
    }
  }
  return statement;
}

Statement parse_xa(Tokens& tokens) {
  const auto kind = tokens.is({"start"})    ? Kind::xa_start
                    : tokens.is({"end"})    ? Kind::xa_end
                    : tokens.is({"commit"}) ? Kind::xa_commit
                                            : Kind::xa_rollback;
  Statement statement{kind};
  for (tokens.next(); !tokens.has_ended() && !tokens.is({"one"});) statement.name += tokens.next();
  return statement;
}

// What one of ALTER TABLE's changes does, as far as its first words tell.
Kind read_verb(Tokens& tokens, Statement& statement, bool& adds_column) {
  if (tokens.accept({"rename"})) {
    if (tokens.is({"index", "key"})) return Kind::harmless;
    if (tokens.accept({"column"})) {
      tokens.skip({"if", "exists"});
      statement.lost_columns.push_back(tokens.next());
      tokens.accept({"to"});
      statement.renamed_columns.emplace_back(statement.lost_columns.back(), tokens.next());
      return Kind::alter;
    }
    tokens.skip({"to", "as", "="});
    statement.tables.push_back(tokens.table());
    return Kind::replace;
  }
  if (const bool adds = tokens.is({"add"}); tokens.accept({"add", "drop"})) {
    if (tokens.is({"index", "key", "fulltext", "spatial"})) return Kind::harmless;
    if (tokens.is({"constraint", "unique", "check", "foreign", "primary", "partition"})) return Kind::reshape;
    const bool may_be_versioning = tokens.is({"system", "period"});
    tokens.skip({"column", "if", "not", "exists"});
    adds_column = adds;
    (adds ? statement.new_columns : statement.lost_columns).push_back(tokens.is({"("}) ? "" : tokens.next());
    if (may_be_versioning) return Kind::alter;
    return Kind::reshape;
  }
  if (tokens.accept({"change"})) {
    tokens.skip({"column", "if", "exists"});
    statement.lost_columns.push_back(tokens.next());
    statement.renamed_columns.emplace_back(statement.lost_columns.back(), tokens.next());
    return Kind::alter;
  }
  if (tokens.is({"algorithm", "lock", "disable", "enable"})) return Kind::harmless;
  const bool keeps_values =
      tokens.is({"alter", "comment", "auto_increment", "row_format", "key_block_size", "force", "engine", "default",
                 "character", "charset", "collate", "stats_persistent", "stats_auto_recalc", "stats_sample_pages",
                 "analyze", "check", "optimize", "rebuild"});
  return keeps_values ? Kind::reshape : Kind::alter;
}

// One of ALTER TABLE's changes, up to its comma.
void read_alteration(Tokens& tokens, Statement& statement) {
  const auto raise_to = [&](Kind kind) { statement.kind = std::max(statement.kind, kind); };
  bool adds_column = false;
  raise_to(read_verb(tokens, statement, adds_column));
  for (int depth = 0; !tokens.has_ended() && (depth > 0 || !tokens.accept({","}));) {
    depth += tokens.is({"("}) ? 1 : tokens.is({")"}) ? -1 : 0;
    if (tokens.accept({"table"})) {  // EXCHANGE PARTITION, or MariaDB's CONVERT.
      statement.tables.push_back(tokens.table());
      raise_to(Kind::replace);
    } else if (tokens.accept({"engine"})) {
      tokens.skip({"="});
      if (!tokens.is({"innodb"})) raise_to(Kind::alter);
    } else if (tokens.accept({"delete", "update"})) {
      statement.adds_cascade |= tokens.is({"cascade", "set"});
    } else if (adds_column && tokens.accept({"default"})) {
      if (!tokens.is({"null"})) raise_to(Kind::alter);
    } else {
      // Each of these gives the rows a value. Under old settings, so does a bare TIMESTAMP.
      const bool fills = adds_column && tokens.is({"not", "as", "auto_increment", "serial", "key", "timestamp"});
      if (fills || tokens.is({"primary"})) raise_to(Kind::alter);
      auto word = tokens.next();
      if (adds_column && depth > 0) statement.new_columns.push_back(std::move(word));
    }
  }
}

Statement parse_alter(Tokens& tokens) {
  tokens.skip({"online"});
  const bool drops_duplicates = tokens.accept({"ignore"});
  if (!tokens.accept({"table"})) return {};
  tokens.skip({"if", "exists"});
  Statement statement{drops_duplicates ? Kind::replace : Kind::harmless, {tokens.table()}};
  if (tokens.accept({"wait"})) tokens.next();
  tokens.skip({"nowait"});
  while (!tokens.has_ended()) {
    auto ahead = tokens;
    if (ahead.accept({"drop", "truncate", "discard", "import"}) &&
        (ahead.is({"partition"}) || (ahead.is({"tablespace"}) && !tokens.is({"drop"})))) {
      statement.kind = Kind::replace;
    }
    read_alteration(tokens, statement);
  }
  return statement;
}

Statement parse_drop(Tokens& tokens) {
  const bool is_database = tokens.accept({"database", "schema"});
  if (!is_database && !tokens.accept({"table", "tables"})) return {};
  tokens.skip({"if", "exists"});
  if (is_database) return {Kind::drop, {{tokens.next(), ""}}};
  Statement statement{Kind::drop, {tokens.table()}};
  while (tokens.accept({","})) statement.tables.push_back(tokens.table());
  return statement;
}

Statement parse_create(Tokens& tokens) {
  if (tokens.accept({"or"}) && tokens.accept({"replace"})) return parse_drop(tokens);
  if (!tokens.accept({"table"})) return {};
  tokens.skip({"if", "not", "exists"});
  const auto table = tokens.table();
  while (!tokens.has_ended() && !tokens.is({"select"})) tokens.next();
  return tokens.has_ended() ? Statement() : Statement{Kind::write, {table}};
}

}  // namespace

Statement Statement::parse(std::string_view text, std::string_view database, bool backslash_escapes) {
  Tokens tokens(text, database, backslash_escapes);
  if (tokens.accept({"set"}) && tokens.accept({"statement"})) {  // MariaDB's settings for one statement.
    while (!tokens.has_ended() && !tokens.accept({"for"})) tokens.next();
  }
  if (tokens.accept({"begin"})) return {Kind::begin};
  if (tokens.accept({"commit"})) return {Kind::commit};
  if (tokens.accept({"savepoint"})) return {.kind = Kind::savepoint, .name = to_lower(tokens.next())};
  if (tokens.accept({"rollback"})) {
    if (!tokens.accept({"to"})) return {Kind::rollback};
    return {.kind = Kind::rollback_to, .name = to_lower(tokens.next())};
  }
  if (tokens.accept({"xa"})) return parse_xa(tokens);
  if (tokens.accept({"truncate"})) {
    tokens.skip({"table"});
    return {Kind::truncate, {tokens.table()}};
  }
  if (tokens.accept({"alter"})) return parse_alter(tokens);
  if (tokens.accept({"drop"})) return parse_drop(tokens);
  if (tokens.accept({"create"})) return parse_create(tokens);
  if (tokens.accept({"rename"}) && tokens.accept({"table", "tables"})) return with_all_names(Kind::replace, tokens);
  if (tokens.accept({"select", "do"})) {
    auto statement = with_all_names(Kind::write, tokens);
    statement.calls_function = true;
    return statement;
  }
  if (tokens.accept({"insert", "update", "delete", "replace", "load", "with", "call"})) {
    return with_all_names(Kind::write, tokens);
  }
  return {};
}

}  // namespace tablecast::connect::mysql
