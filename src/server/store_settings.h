#pragma once

#include "store/remote/bucket_settings.h"

namespace YAML {
class Node;
}  // namespace YAML

namespace tablecast::server {

// The `store` section, completed from the environment. No error shows a credential.
store::BucketSettings read_store_settings(const YAML::Node& section);

}  // namespace tablecast::server
