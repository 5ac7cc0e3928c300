#include "dataset/objects/query.h"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "base/limits.h"
#include "base/text.h"
#include "dataset/filter/filter.h"
#include "dataset/objects/page.h"
#include "dataset/objects/paging_token.h"
#include "dataset/schema/object_json.h"

namespace tablecast::dataset {

using namespace connect::sql;

namespace {

constexpr std::int64_t default_count = 100;  // LIMIT
constexpr std::size_t most_bound_values = 2'000;
constexpr std::size_t most_conditions = 50;
constexpr std::int64_t window_growth = 8;
constexpr std::int64_t widest_window = 1 << 20;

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
