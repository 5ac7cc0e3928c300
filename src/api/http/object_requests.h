// Reads the JSON of a request into actions and queries on a dataset's objects. REST, the Lambda gateway and GraphQL
// share it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "dataset/service/datasets.h"

namespace tablecast::api {

// Leaves no long number in an object's `data`. A decimal property gets every digit, as a string, and a `number`
// property the double nearest to a fraction. Anywhere else it throws `invalid`, naming the property.
void coerce_numbers(Json& data, const dataset::ObjectSchema& schema);

// Reads a "read", "create", "update" or "delete" from `fields`, which are those of {schema, id, data, mode, version}
// that it takes. It coerces the numbers of `data` in place, and the action points there.
dataset::Action read_action(std::string_view verb, Json& fields, const dataset::ObjectSchemas& schemas);

// Throws `not_found` where a read finds nothing.
Json perform_one(dataset::Objects& objects, const dataset::Action& action);

// `actions` is an object or a list, each of whose items `read` understands. The result has the same shape.
Json perform_batch(const dataset::OpenDataset& dataset, Json& actions,
                   dataset::Action (*read)(Json& item, const dataset::ObjectSchemas& schemas));

// "status,total:desc"
std::vector<std::string> sort_keys(std::string_view text);

// What an API calls the parts of a query.
struct QueryWords {
  std::string_view filter;
  std::string_view count;
  std::string_view paging;
};
constexpr QueryWords rest_words{"query", "count", "paging"};
constexpr QueryWords gateway_words{"filter", "limit", "nextToken"};

// `fields` also has `schema` and `sort`, which is a list or as for sort_keys().
dataset::ObjectQuery read_query(const Json& fields, const QueryWords& words);
// {items, <paging>}
Json page_json(dataset::ObjectPage page, const QueryWords& words);

}  // namespace tablecast::api
