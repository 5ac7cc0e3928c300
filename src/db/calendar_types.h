// Dates and timestamps of the years 1 to 9999, which is all that the warehouses promise to hold.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "db/sql_type.h"

namespace tablecast::db {

constexpr std::int64_t first_day = -719'162;
constexpr std::int64_t last_day = 2'932'896;

inline SqlType date_type() {
  return {.family = Family::date, .name = "DATE", .lowest = first_day, .highest = last_day};
}

inline SqlType timestamp_type(std::string name, bool zoned, int second_digits = 6) {
  return {.family = Family::timestamp,
          .name = std::move(name),
          .lowest = Int128{first_day} * seconds_per_day,
          .highest = Int128{last_day + 1} * seconds_per_day - 1,
          .second_digits = second_digits,
          .zoned = zoned};
}

}  // namespace tablecast::db
