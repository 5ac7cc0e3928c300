#include "dataset/objects/paging_token.h"

#include "base/encoding.h"
#include "base/text.h"
#include "dataset/location/packed_row.h"
#include "dataset/schema/object_value.h"
#include "value/convert.h"

namespace tablecast::dataset {

using namespace connect::sql;

namespace {

constexpr std::size_t longest_keys = 1'500;
constexpr char holds_keys = 'k';
constexpr char holds_reference = 'r';

std::string digest(std::string_view text) { return content_hash(text).substr(0, 12); }

std::string to_url_base64(std::string_view bytes) {
  return replace_all(replace_all(replace_all(to_base64(bytes), "+", "-"), "/", "_"), "=", "");
}

std::string from_url_base64(std::string_view text) {
  return from_base64(replace_all(replace_all(text, "-", "+"), "_", "/") + std::string((4 - text.size() % 4) % 4, '='));
}

[[noreturn]] void refuse_token() {
  fail(Code::invalid, "The paging token is not one that this query gave. Keep the filter and the sort as they were");
}

}  // namespace

PagingTokens::PagingTokens(const ObjectQuery& query, std::size_t slot, const SortOrder& order)
    : slot_(slot),
      order_(order),
      query_digest_(digest(packed({{Text{query.schema}, Text{query.filter}, Text{join(query.sort, ",")}}}))) {}

std::string PagingTokens::keys_of(Row object) const {
  std::vector<Value> keys;
  for (const auto& key : order_.keys) keys.push_back(object[key.field]);
  return packed(keys);
}

std::string PagingTokens::after(Row object) const {
  const auto keys = keys_of(object);
  if (keys.size() <= longest_keys) return query_digest_ + holds_keys + to_url_base64(keys);
  return query_digest_ + holds_reference + to_url_base64(packed({{object[0], Text{digest(keys)}}}));
}

OwnedRow PagingTokens::read(std::string_view token, Link& link) const {
  const bool is_reference = token.starts_with(query_digest_ + holds_reference);
  if (!is_reference && !token.starts_with(query_digest_ + holds_keys)) refuse_token();
  const auto& fields = link.table(slot_).fields;
  Arena arena;
  std::vector<Value> object(fields.size());
  std::vector<Value> values;
  try {
    values = unpacked(arena.new_text() = from_url_base64(token.substr(query_digest_.size() + 1)), arena);
    if (values.size() != (is_reference ? 2 : order_.keys.size()) || values.back().is_null()) refuse_token();
    for (std::size_t i = 0; !is_reference && i < values.size(); ++i) {
      const auto field = order_.keys[i].field;
      object[field] = loaded_value(fields[field], values[i], arena);
    }
  } catch (const Error&) {
    refuse_token();
  }
  return is_reference ? read_again(values, link) : OwnedRow(object);
}

OwnedRow PagingTokens::read_again(Row reference, Link& link) const {
  if (!reference[0].as<Text>()) refuse_token();
  OwnedRow object;
  link.read_objects(slot_, "WHERE id = ?", reference.first(1), [&](Row row) { object = OwnedRow(row); });
  if (object.row().empty() || digest(keys_of(object.row())) != to_bytes(reference[1])) {
    fail(Code::conflict,
         "The last object of the page before has changed, and its sort values were too long to "
         "remember. Start again from the first page");
  }
  return object;
}

}  // namespace tablecast::dataset
