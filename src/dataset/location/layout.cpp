#include "dataset/location/layout.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace tablecast::dataset {

OutboxLayout OutboxLayout::parse(std::string_view text) {
  OutboxLayout layout;
  auto entries = split(text, ";");
  entries.pop_back();
  for (const auto entry : entries) {
    const auto words = split(entry, " ");
    layout.properties.push_back(entry.empty() ? Property() : parse_property(std::string(words[0]), words.back()));
  }
  return layout;
}

std::string OutboxLayout::text() const {
  std::string text;
  for (const auto& property : properties) {
    text += property.name.empty() ? ";" : formatted("{} {};", property.name, type_text(property));
  }
  return text;
}

Places OutboxLayout::places(const ObjectSchema& schema) const {
  Places places{0};
  for (const auto& property : schema.properties) {
    const auto found = std::ranges::find(properties, as_optional(property));
    if (found == properties.end()) {
      fail(Code::conflict, "The location has no '{}' in {}. To set it up again, run: tablecast dataset capture --full",
           property.name, schema.name);
    }
    places.push_back(first_property_place + (found - properties.begin()));
  }
  places.insert(places.end(), {1, 2, 3});
  return places;
}

Property as_optional(Property property) {
  property.required = false;
  return property;
}

}  // namespace tablecast::dataset
