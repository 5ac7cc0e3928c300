#pragma once

#include <functional>
#include <string>

#include "api/graphql/preparation.h"

namespace tablecast::api::graphql {

// Runs the root fields one after another, and gives the reply as JSON text. A field that fails becomes an error in the
// reply. Only a query throws: `too_large` for its reply, or `canceled` once its client has gone.
std::string execute(const TypeSystem& system, const Prepared& prepared, const dataset::OpenDataset& dataset,
                    const std::function<bool()>& is_abandoned);

// {message, locations, extensions: {code}}
Json fault_json(const Fault& fault);

}  // namespace tablecast::api::graphql
