#include "connect/connector.h"

namespace tablecast::connect {

void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) fail(Code::canceled, "Stopped");
}

}  // namespace tablecast::connect
