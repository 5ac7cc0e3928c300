#include "connect/registry.h"

#include "base/error.h"
#include "base/text.h"
#include "connect/dev/dev.h"

namespace tablecast::connect {

std::vector<Connector> all_connectors() {
  return {
      data_gen_source(),
      trash_destination(),
  };
}

Connector find_connector(std::string_view type) {
  std::vector<std::string> types;
  for (auto& connector : all_connectors()) {
    if (connector.type == type) return std::move(connector);
    types.push_back(connector.type);
  }
  fail(Code::invalid, "There is no connector '{}'{}", type, suggestion(type, types));
}

}  // namespace tablecast::connect
