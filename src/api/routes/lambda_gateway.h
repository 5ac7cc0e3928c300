// The Lambda gateway: one JSON event in, one JSON result out.
#pragma once

#include "api/http/router.h"
#include "dataset/service/datasets.h"

namespace tablecast::api {

// Throws for an event that fails.
Response answer_lambda(const dataset::OpenDataset& dataset, const Request& request);
// The usual {code, message} and HTTP status, with the `status` that a caller of the function reads.
Response refuse_lambda(const Request& request, const Error& error);

}  // namespace tablecast::api
