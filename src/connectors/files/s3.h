// Objects in a bucket on S3, or on a server that speaks its protocol.
#pragma once

#include "connect/connector.h"

namespace tablecast::connect {

Connector s3_source();
Connector s3_destination();

}  // namespace tablecast::connect
