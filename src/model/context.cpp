#include "model/context.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/limits.h"

namespace tablecast {

Json to_json(const Attributes& attributes) {
  Json object = Json::object();
  for (const auto& [name, value] : attributes) object[name] = parse_json(value);
  return object;
}

Attributes attributes_from_json(const Json& object) {
  Attributes attributes;
  std::size_t bytes = 0;
  for (const auto& [name, value] : object.items()) {
    if (!value.is_null()) bytes += name.size() + (attributes[name] = to_text(value)).size();
  }
  if (bytes > limits::context_bytes) {
    fail(Code::too_large, "The context holds {} bytes; the limit is {}", bytes, limits::context_bytes);
  }
  return attributes;
}

}  // namespace tablecast
