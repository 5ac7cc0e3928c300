#pragma once

#include "connect/connector.h"

namespace tablecast::connect {

Connector kafka_stream_source();

}  // namespace tablecast::connect
