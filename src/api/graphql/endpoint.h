// GraphQL over HTTP. A request is parsed (document.h), validated (validation.h), prepared (preparation.h) and executed,
// against the types that the dataset's schemas give (dataset_types.h).
#pragma once

#include <deque>
#include <memory>
#include <utility>

#include "api/graphql/types.h"
#include "api/http/router.h"
#include "base/mutex.h"
#include "dataset/service/datasets.h"

namespace tablecast::api::graphql {

// Thread-safe.
class Endpoint {
 public:
  // Throws for what is not a GraphQL request at all.
  Response answer(const dataset::OpenDataset& dataset, const Request& request);

 private:
  std::shared_ptr<const TypeSystem> types_of(const dataset::ObjectSchemas& schemas);

  Mutex mutex_;
  std::deque<std::pair<dataset::ObjectSchemas, std::shared_ptr<const TypeSystem>>> recent_ GUARDED_BY(mutex_);
};

Response refuse(const Request& request, const Error& error);

}  // namespace tablecast::api::graphql
