#include "db/postgres/reader.h"

#include "base/text.h"
#include "db/frame_sink.h"
#include "db/postgres/binary.h"
#include "db/postgres/types.h"
#include "value/convert.h"

namespace tablecast::db::postgres {

namespace {

Oid parameter_type(const Value& value) {
  if (value.as<bool>()) return oid::boolean;
  // As for a literal: the narrowest type, which converts to any wider one that a function takes.
  if (const auto* integer = value.as<Integer>()) {
    if (integer->number >= INT32_MIN && integer->number <= INT32_MAX) return oid::int4;
    return integer->number > INT64_MAX ? oid::numeric : oid::int8;
  }
  if (value.as<double>()) return oid::float8;
  if (value.as<Decimal>()) return oid::numeric;
  if (value.as<Date>()) return oid::date;
  if (const auto* moment = value.as<Moment>()) return moment->zoned ? oid::timestamptz : oid::timestamp;
  return oid::unknown;  // Text takes the type that its place needs.
}

class Reader {
 public:
  Reader(Client& client, const BoundQuery& query, RowSink& sink)
      : client_(client),
        sink_(sink),
        text_(query.text([](std::size_t position) { return formatted("${}", position); })) {
    for (const auto& value : query.values) {
      const auto& text = arena_.new_text() = to_text(value, arena_);
      if (text.contains('\0')) fail(Code::invalid, "PostgreSQL cannot take the character U+0000 in a bound value");
      parameter_types_.push_back(parameter_type(value));
      parameters_.push_back(text.c_str());
    }
  }

  void read() {
    describe();
    sink_.start(announced_);
    parameters_.empty() ? read_copy() : read_chunks();
  }

 private:
  int parameter_count() const { return static_cast<int>(parameters_.size()); }

  // Preparing also proves that the text is one whole statement, which can be put in brackets.
  void describe() {
    client_.checked(client_.wait(
        [&] { return PQprepare(client_.handle(), "", text_.c_str(), parameter_count(), parameter_types_.data()); }));
    const auto shape = client_.checked(client_.wait([&] { return PQdescribePrepared(client_.handle(), ""); }));
    if (PQnparams(shape.get()) != parameter_count()) fail(Code::invalid, "Write each parameter as :name");
    std::vector<std::string> aliases;
    std::vector<std::string> outputs;
    for (int i = 0; i < PQnfields(shape.get()); ++i) {
      aliases.push_back(formatted("c{}", i));
      outputs.push_back(
          aliases.back() +
          add_column(PQfname(shape.get(), i), resolve_type(client_, PQftype(shape.get(), i), PQfmod(shape.get(), i))));
    }
    if (outputs != aliases) {
      text_ = formatted("SELECT {} FROM ({}\n) AS result ({})", join(outputs, ", "), text_, join(aliases, ", "));
    }
  }

  // Returns the cast that the column needs, if any.
  std::string add_column(const std::string& name, SqlType type) {
    const auto wanted = sink_.override_for(name);
    const auto foreign_type = is_left_as_text(type) ? type.name : "";
    auto cast = make_decodable(type, wanted && wanted->kind == TypeKind::string && type.family != Family::text);
    schema_.push_back({name, *frame_type(type)});
    announced_.push_back(
        {name, foreign_type.empty() ? schema_.back().type : text_in_place_of(foreign_type, schema_.back().type)});
    types_.push_back(std::move(type));
    return cast;
  }

  // Each message is one row. The first also has the header, and the last is the end mark.
  void read_copy() {
    client_.execute(formatted("COPY ({}\n) TO STDOUT (FORMAT binary)", text_));
    std::string_view row;
    const std::function<Value(std::size_t, Arena&)> cell = [&](std::size_t column, Arena& arena) {
      return decode_field(row, types_[column], schema_[column].type, arena);
    };
    char* message = nullptr;
    int size = 0;
    const auto receive = [&] { return PQgetCopyData(client_.handle(), &message, 0); };
    for (bool is_first = true; (size = client_.wait(receive)) > 0; is_first = false) {
      const std::unique_ptr<char, void (*)(void*)> owned(message, PQfreemem);
      row = std::string_view(message, size);
      if (is_first) take_bytes(row, copy_header.size());
      if (take<std::int16_t>(row) >= 0) sink_.add(cell);
    }
    if (size != -1) client_.throw_connection_error();
    while (client_.next_result()) {
    }
  }

  void read_chunks() {
    constexpr int rows_per_chunk = 100;
    constexpr int in_binary = 1;
    const auto send = [&] {
      return PQsendQueryParams(client_.handle(), text_.c_str(), parameter_count(), parameter_types_.data(),
                               parameters_.data(), nullptr, nullptr, in_binary);
    };
    if (client_.wait(send) != 1 || PQsetChunkedRowsMode(client_.handle(), rows_per_chunk) != 1) {
      client_.throw_connection_error();
    }
    while (const auto chunk = client_.next_result()) {
      int row = 0;
      const std::function<Value(std::size_t, Arena&)> cell = [&](std::size_t column, Arena& arena) {
        const auto i = static_cast<int>(column);
        if (PQgetisnull(chunk.get(), row, i) != 0) return Value();
        const std::string_view bytes(PQgetvalue(chunk.get(), row, i), PQgetlength(chunk.get(), row, i));
        return decode(bytes, types_[column], schema_[column].type, arena);
      };
      for (; row < PQntuples(chunk.get()); ++row) sink_.add(cell);
    }
  }

  Client& client_;
  RowSink& sink_;
  std::string text_;
  Arena arena_;
  std::vector<Oid> parameter_types_;
  std::vector<const char*> parameters_;
  std::vector<SqlType> types_;
  Schema schema_;
  Schema announced_;  // The same, but it names the types that are left as text.
};

}  // namespace

void read_query(Client& client, const BoundQuery& query, RowSink& sink) {
  client.in_one_session([&] { Reader(client, query, sink).read(); });
}

}  // namespace tablecast::db::postgres
