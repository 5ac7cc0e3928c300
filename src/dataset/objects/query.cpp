#include "dataset/objects/query.h"

#include <algorithm>
#include <array>
#include <compare>
#include <tuple>

#include <nlohmann/json.hpp>

#include "base/encoding.h"
#include "base/limits.h"
#include "base/text.h"
#include "dataset/filter/filter.h"
#include "dataset/location/stored_row.h"
#include "dataset/schema/object_json.h"
#include "dataset/schema/object_value.h"
#include "value/convert.h"

namespace tablecast::dataset {

using namespace db;

namespace {

constexpr std::int64_t default_count = 100;  // LIMIT
constexpr std::size_t most_bound_values = 2'000;
constexpr std::size_t most_conditions = 50;
constexpr std::int64_t window_growth = 8;
constexpr std::int64_t widest_window = 1 << 20;

struct SortKey {
  std::size_t field = 0;
  bool descending = false;
};

constexpr std::size_t most_sort_keys = 16;  // LIMIT

// Both have the same scale, so the longer one is further from zero.
std::weak_ordering decimal_order(std::string_view left, std::string_view right) {
  const bool is_negative = left.starts_with('-');
  if (is_negative != right.starts_with('-'))
    return is_negative ? std::weak_ordering::less : std::weak_ordering::greater;
  if (is_negative) std::swap(left, right);
  return std::pair(left.size(), left) <=> std::pair(right.size(), right);
}

std::weak_ordering order_of(const Value& left, const Value& right) {
  if (left.is_null() || right.is_null()) return right.is_null() <=> left.is_null();
  if (const auto* integer = left.as<Integer>()) return integer->number <=> right.as<Integer>()->number;
  if (const auto* number = left.as<double>()) return std::weak_order(*number, *right.as<double>());
  if (const auto* decimal = left.as<Decimal>()) return decimal_order(decimal->digits, right.as<Decimal>()->digits);
  if (const auto* flag = left.as<bool>()) return *flag <=> *right.as<bool>();
  if (left.as<Text>() || left.as<Bytes>()) return to_bytes(left) <=> to_bytes(right);
  const auto first = to_moment(left);
  const auto second = to_moment(right);
  return std::tie(first.seconds, first.nanos) <=> std::tie(second.seconds, second.nanos);
}

SortKey key_of(std::string_view text, const ObjectSchema& schema, const std::vector<Property>& fields) {
  const auto parts = split(text, ":");
  const auto name = trim(parts.front());
  const auto direction = parts.size() == 1 ? "asc" : to_lower(trim(parts.back()));
  if (parts.size() > 2 || (direction != "asc" && direction != "desc")) {
    fail(Code::invalid, "Cannot sort by '{}'. Write field, field:asc or field:desc", text);
  }
  const auto field = std::ranges::find(fields, name, &Property::name);
  if (field == fields.end()) {
    std::vector<std::string> names;
    for (const auto& other : fields) names.push_back(other.name);
    fail(Code::invalid, "Cannot sort by '{}': {} has no such field{}", name, schema.name, suggestion(name, names));
  }
  if (field->kind == PropertyKind::json) fail(Code::invalid, "Cannot sort by '{}': JSON has no order", name);
  return {static_cast<std::size_t>(field - fields.begin()), direction == "desc"};
}

// The order of a query's objects, defined here so that it is the same on every location. Null is the least value, text
// and binary go by their bytes, and the last key is always the id.
struct SortOrder {
  // Reads ObjectQuery::sort. Throws `invalid`, naming the field.
  SortOrder(const std::vector<std::string>& sort, const ObjectSchema& schema) {
    if (sort.size() > most_sort_keys) fail(Code::too_large, "A query can sort by at most {} fields", most_sort_keys);
    const auto fields = schema.fields();
    for (const auto& text : sort) {
      const auto key = key_of(text, schema, fields);
      if (std::ranges::contains(keys, key.field, &SortKey::field)) {
        fail(Code::invalid, "Cannot sort by '{}' twice", fields[key.field].name);
      }
      keys.push_back(key);
    }
    keys.push_back({});
    // Ids differ, so no key after that one could matter.
    keys.erase(std::ranges::find(keys, 0, &SortKey::field) + 1, keys.end());
  }

  // Of two objects. Only their keys' fields are looked at.
  bool precedes(Row first, Row second) const {
    for (const auto& key : keys) {
      const auto order = order_of(first[key.field], second[key.field]);
      if (std::is_neq(order)) return std::is_lt(order) != key.descending;
    }
    return false;
  }

  std::vector<SortKey> keys;
};

// Keeps the first of the objects that it is offered in any order: `count` of them, or as many as limits::page_bytes
// allows.
class Page {
 public:
  Page(const SortOrder& order, std::size_t count) : order_(order), count_(count) {}

  // False if the object is known to come after the page.
  bool has_room_for(Row object) const { return !first_left_out_ || order_.precedes(object, first_left_out_->row()); }

  // It must have room.
  void add(Row object) {
    const auto place = std::ranges::partition_point(
        objects_, [&](const OwnedRow& kept) { return order_.precedes(kept.row(), object); });
    objects_.emplace(place, object);
    bytes_ += row_bytes(object);
    while (objects_.size() > count_ || (bytes_ > limits::page_bytes && objects_.size() > 1)) {
      bytes_ -= row_bytes(objects_.back().row());
      first_left_out_ = std::move(objects_.back());
      objects_.pop_back();
    }
  }

  bool has_more() const { return first_left_out_.has_value(); }
  const std::vector<OwnedRow>& objects() const { return objects_; }

 private:
  const SortOrder& order_;
  std::size_t count_;
  std::vector<OwnedRow> objects_;  // In order.
  std::size_t bytes_ = 0;
  std::optional<OwnedRow> first_left_out_;
};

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

// Where the next page starts: the sort keys of the last object of this one. So objects that come or go between two
// pages move no other from one page to the next.
class PagingTokens {
 public:
  PagingTokens(const ObjectQuery& query, std::size_t slot, const SortOrder& order)
      : slot_(slot),
        order_(order),
        query_digest_(digest(packed({{Text{query.schema}, Text{query.filter}, Text{join(query.sort, ",")}}}))) {}

  // Safe in a URL, and short enough for one.
  std::string after(Row object) const {
    const auto keys = keys_of(object);
    if (keys.size() <= longest_keys) return query_digest_ + holds_keys + to_url_base64(keys);
    return query_digest_ + holds_reference + to_url_base64(packed({{object[0], Text{digest(keys)}}}));
  }

  // An object that has only its keys. Throws `invalid` for a token of another query. Keys too long for a token are read
  // from the object again, which is a `conflict` if they have changed.
  OwnedRow read(std::string_view token, Link& link) const {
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

 private:
  std::string keys_of(Row object) const {
    std::vector<Value> keys;
    for (const auto& key : order_.keys) keys.push_back(object[key.field]);
    return packed(keys);
  }

  OwnedRow read_again(Row reference, Link& link) const {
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

  std::size_t slot_;
  const SortOrder& order_;
  std::string query_digest_;
};

struct Conditions {
  std::vector<std::string> texts{"1 = 1"};
  std::vector<Value> values;
};

class Search {
 public:
  Search(Link& link, std::size_t slot, const Filter* filter, const SortOrder& order, std::size_t count)
      : link_(link), table_(link.table(slot)), filter_(filter), order_(order), count_(count), page_(order, count) {}

  // `start` is empty for the first page.
  Page run(OwnedRow start) {
    const bool is_sorted = std::ranges::all_of(
        order_.keys, [&](const SortKey& key) { return link_.pushdown(table_.fields[key.field]) == Pushdown::sort; });
    if (is_sorted) {
      read_windows(std::move(start));
    } else {
      read(restrictions(), "", [&](Row object) { offer(object, start.row()); });
    }
    return std::move(page_);
  }

 private:
  // The filter may turn down any number of rows, so each window is wider than the last.
  void read_windows(OwnedRow start) {
    if (filter_) link_.begin_snapshot();
    for (auto window = static_cast<std::int64_t>(count_) + 1;;
         window = std::min(window * window_growth, widest_window)) {
      auto conditions = restrictions();
      if (!start.row().empty()) conditions.texts.push_back(follows(start.row(), 0, conditions.values));
      std::int64_t rows = 0;
      OwnedRow last;
      read(conditions, formatted(" ORDER BY {} LIMIT {}", sort_clause(), window), [&](Row object) {
        offer(object, start.row());
        if (++rows == window) last = OwnedRow(object);
      });
      if (rows < window || page_.has_more()) break;
      start = std::move(last);
    }
    if (filter_) link_.run("COMMIT");
  }

  void read(const Conditions& conditions, const std::string& rest, const RowVisitor& visit) {
    link_.read_objects(table_.slot, "WHERE " + join(conditions.texts, " AND ") + rest, conditions.values, visit);
  }

  void offer(Row object, Row start) {
    if (!page_.has_room_for(object) || (!start.empty() && !order_.precedes(start, object))) return;
    if (!filter_ || filter_->matches(object)) page_.add(object);
  }

  Conditions restrictions() const {
    constexpr std::array operators{"IN", "<", "<=", ">", ">="};
    Conditions conditions;
    if (!filter_) return conditions;
    for (const auto& [field, kind, values] : filter_->restrictions()) {
      if (link_.pushdown(table_.fields[field]) == Pushdown::none) continue;
      if (conditions.texts.size() > most_conditions || conditions.values.size() + values.size() > most_bound_values)
        continue;
      conditions.texts.push_back(formatted("{} {} ({})", table_.quoted_columns[field],
                                           operators.at(std::to_underlying(kind)), markers(values.size())));
      for (const auto& value : values) conditions.values.push_back(table_.stored(field, value));
    }
    return conditions;
  }

  std::string sort_clause() const {
    std::vector<std::string> terms;
    for (const auto& [field, descending] : order_.keys) {
      terms.push_back(formatted("{} {}{}", table_.quoted_columns[field], descending ? "DESC" : "ASC",
                                table_.fields[field].required ? "" : link_.null_order(descending)));
    }
    return join(terms, ", ");
  }

  // That a row comes after `start`, by the keys from the nth on. It begins with a range, which an index can serve.
  std::string follows(Row start, std::size_t key, std::vector<Value>& values) const {
    const auto [field, descending] = order_.keys[key];
    const auto& column = table_.quoted_columns[field];
    const char beyond = descending ? '<' : '>';
    const bool is_last = key + 1 == order_.keys.size();
    if (!start[field].is_null()) values.insert(values.end(), is_last ? 1 : 2, table_.stored(field, start[field]));
    if (is_last) return formatted("{} {} ?", column, beyond);
    const auto rest = follows(start, key + 1, values);
    if (start[field].is_null())
      return formatted("({} {} {})", column, descending ? "IS NULL AND" : "IS NOT NULL OR", rest);
    const auto range = formatted("({0} {1}= ? AND ({0} {1} ? OR {2}))", column, beyond, rest);
    return descending && !table_.fields[field].required ? formatted("({} OR {} IS NULL)", range, column) : range;
  }

  Link& link_;
  const ObjectTable& table_;
  const Filter* filter_;
  const SortOrder& order_;
  std::size_t count_;
  Page page_;
};

std::size_t count_of(const ObjectQuery& query) {
  const auto count = query.count.value_or(default_count);
  if (count < 1 || count > limits::page_objects) {
    fail(Code::invalid, "A page holds from 1 to {} objects, not {}", limits::page_objects, count);
  }
  return count;
}

}  // namespace

ObjectPage run_query(LinkPool& pool, const ObjectQuery& query) {
  const auto& schema = find_schema(pool.schemas, query.schema);
  const std::size_t slot = &schema - pool.schemas.data();
  const auto count = count_of(query);
  std::optional<Filter> filter;
  if (!trim(query.filter).empty()) filter.emplace(query.filter, schema, Filter::Use::query);
  const SortOrder order(query.sort, schema);
  const PagingTokens tokens(query, slot, order);

  std::optional<Page> page;
  pool.read([&](Link& link) {
    auto start = query.paging && !query.paging->empty() ? tokens.read(*query.paging, link) : OwnedRow();
    page.emplace(Search(link, slot, filter ? &*filter : nullptr, order, count).run(std::move(start)));
  });
  ObjectPage result;
  for (const auto& object : page->objects()) result.items.push_back(object_json(schema, object.row()));
  if (page->has_more()) result.paging = tokens.after(page->objects().back().row());
  return result;
}

}  // namespace tablecast::dataset
