#include "dataset/bulk/given_object.h"

#include <algorithm>

#include "base/exact_numbers.h"
#include "base/text.h"
#include "dataset/schema/object_value.h"
#include "formats/cell_array.h"
#include "formats/number_text.h"
#include "value/number_text.h"

namespace tablecast::dataset::bulk {

namespace sql = connect::sql;

GivenObject::GivenObject(const ObjectSchema& schema, Operation operation)
    : schema_(schema), operation_(operation), fields_(schema.fields()) {
  fields_.resize(operation == Operation::remove ? 1 : 1 + schema.properties.size());
  values_.resize(fields_.size());
  is_given_.resize(fields_.size());
}

std::optional<std::size_t> GivenObject::position_of(std::string_view name) const {
  const auto found = std::ranges::find(fields_, name, &Property::name);
  if (found != fields_.end()) return found - fields_.begin();
  static const auto built_in = ObjectSchema().fields();
  if (operation_ == Operation::remove || std::ranges::contains(built_in, name, &Property::name)) return std::nullopt;
  std::vector<std::string> names;
  for (const auto& field : fields_) names.push_back(field.name);
  const auto shown = connect::excerpt(name);
  fail(Code::invalid, "{} has no field '{}'{}", schema_.name, shown, suggestion(shown, names));
}

void GivenObject::clear() {
  std::ranges::fill(values_, sql::Null());
  std::ranges::fill(is_given_, 0);
  arena_.clear();
}

void GivenObject::set(std::size_t field, const sql::Value& value) {
  if (has(field)) fail(Code::invalid, "'{}' is given twice", fields_[field].name);
  values_[field] = checked_value(fields_[field], value, arena_);
  is_given_[field] = 1;
}

void GivenObject::set_number(std::size_t field, std::string_view text) {
  const auto& property = fields_[field];
  const auto number = connect::scan_number(text);
  if (!number) refuse(field, text, "is not a plain number, such as 1234.5");
  if (property.kind == PropertyKind::number) {
    const auto real = connect::to_float<double>(*number);
    if (!real) refuse(field, text, "is out of range");
    // Only a whole number this long can be more than a double holds.
    if (number->mark == 0 && !number->has_exponent && number->whole.size() > 15) {
      at_place(formatted("'{}'", property.name), [&] { nearest_double(std::string(number->whole)); });
    }
    return set(field, *real);
  }
  const auto unscaled = connect::to_scaled(*number, property.scale, most_decimal_digits);
  if (!unscaled) refuse(field, text, formatted("does not fit the type {} exactly", type_text(property)));
  if (property.scale == 0 && *unscaled >= INT64_MIN && *unscaled <= INT64_MAX)
    return set(field, sql::Integer{*unscaled});
  auto& digits = arena_.new_text();
  sql::append_scaled(digits, *unscaled, property.scale);
  set(field, sql::Decimal{digits});
}

void GivenObject::refuse(std::size_t field, std::string_view text, std::string_view cause) const {
  fail(Code::invalid, "'{}' cannot be '{}': it {}", fields_[field].name, connect::excerpt(text), cause);
}

void GivenObject::check() const {
  const auto needed = operation_ == Operation::patch ? 1 : fields_.size();
  for (std::size_t field = 0; field < needed; ++field) {
    if (fields_[field].required && !has(field)) fail(Code::invalid, "'{}' is required", fields_[field].name);
  }
  check_object_size(values_);
}

}  // namespace tablecast::dataset::bulk
