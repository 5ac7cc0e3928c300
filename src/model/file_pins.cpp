#include "model/file_pins.h"

namespace tablecast {

Pin FilePins::pin(std::vector<std::string> names) {
  Pin pin = std::make_shared<const std::vector<std::string>>(std::move(names));
  const Lock lock(mutex_);
  if (pins_.size() == pins_.capacity()) {
    std::erase_if(pins_, [](const Pin::weak_type& other) { return other.expired(); });
    pins_.reserve(2 * pins_.size());
  }
  pins_.push_back(pin);
  return pin;
}

std::set<std::string> FilePins::pinned() const {
  const Lock lock(mutex_);
  std::set<std::string> names;
  for (const auto& weak : pins_) {
    if (const Pin pin = weak.lock()) names.insert_range(*pin);
  }
  return names;
}

}  // namespace tablecast
