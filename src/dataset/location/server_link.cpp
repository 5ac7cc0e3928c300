#include "dataset/location/server_link.h"

#include "base/limits.h"
#include "base/text.h"
#include "value/value_text.h"

namespace tablecast::dataset {

using namespace db;

namespace {

constexpr std::size_t statement_bytes = limits::mebibyte / 2;

class VisitingSink final : public RowSink {
 public:
  explicit VisitingSink(const RowVisitor& visit) : visit_(visit) {}

  std::optional<ColumnType> override_for(std::string_view /*column*/) const override { return std::nullopt; }
  void start(const Schema& schema) override { row_.resize(schema.size()); }
  void add(const std::function<Value(std::size_t, Arena&)>& cell) override {
    arena_.clear();
    for (std::size_t i = 0; i < row_.size(); ++i) row_[i] = cell(i, arena_);
    visit_(row_);
  }

 private:
  const RowVisitor& visit_;
  Arena arena_;
  std::vector<Value> row_;
};

}  // namespace

ServerLink::ServerLink(LinkPool& pool, const Driver& driver, const std::stop_token& stop)
    : Link(pool, stop), sql_(driver.open(session())) {}

SqlColumn ServerLink::usual_column(const Property& field) {
  const auto type = ObjectSchema{.properties = {field}}.columns()[1].type;
  return sql_->new_column(field.name, ideal_type(type), 0);
}

void ServerLink::append_literal(std::string& out, const Value& value) {
  if (value.is_null()) {
    out += "NULL";
  } else if (const auto* text = value.as<Text>()) {
    out += sql_->literal(text->text);
  } else if (const auto* binary = value.as<Bytes>()) {
    out += bytes_literal(binary->bytes);
  } else if (value.as<Integer>() || value.as<Decimal>()) {
    append_text(out, value);
  } else {
    append_text(out += '\'', value);
    out += '\'';
  }
}

std::int64_t ServerLink::run(const std::string& statement, Row values) {
  if (values.empty()) return sql_->execute(statement);
  const auto pieces = split(statement, "?");
  std::string text(pieces[0]);
  for (std::size_t i = 0; i < values.size(); ++i) {
    append_literal(text, values[i]);
    text += pieces.at(i + 1);
  }
  return sql_->execute(text);
}

void ServerLink::each(const std::string& query, Row values, const RowVisitor& visit) {
  BoundQuery bound{.values = {values.begin(), values.end()}};
  for (const auto piece : split(query, "?")) bound.pieces.emplace_back(piece);
  VisitingSink sink(visit);
  sql_->read(bound, sink);
}

void ServerLink::insert(const std::string& target, std::size_t width, Row cells) {
  while (!cells.empty()) {
    auto text = "INSERT INTO " + target + " VALUES ";
    for (; !cells.empty() && text.size() < statement_bytes; cells = cells.subspan(width)) {
      text += '(';
      for (const auto& value : cells.first(width)) {
        append_literal(text, value);
        text += ',';
      }
      text.back() = ')';
      text += ',';
    }
    text.pop_back();
    sql_->execute(text);
  }
}

}  // namespace tablecast::dataset
