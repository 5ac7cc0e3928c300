// Google's resumable upload. After a fault it asks how much has arrived, and goes on from there.
#pragma once

#include <string>
#include <string_view>

#include "net/http/rest_client.h"

namespace tablecast::connect::bigquery {

// Sends `job`, which is JSON, and then `bytes`. Returns the reply that ended the upload: the job, or a refusal.
net::HttpReply upload(net::RestClient& rest, const std::string& url, const std::string& job, std::string_view bytes,
                      const std::stop_token& stop);

}  // namespace tablecast::connect::bigquery
