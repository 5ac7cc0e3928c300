// The forms of decimals and times that both rows and binary JSON use.
#pragma once

#include <cstdint>
#include <string>

#include "connectors/cdc/mysql/byte_reader.h"
#include "value/calendar.h"

namespace tablecast::connect::mysql {

// As the server prints it: "-0.50".
void append_decimal(std::string& out, ByteReader& in, unsigned precision, unsigned scale);

// A date and a time, or a time alone. The date need not exist.
struct PackedTime {
  bool negative;
  sql::CivilDate date;
  unsigned hour, minute, second, micros;

  // From the server's signed integer, whose low 24 bits are microseconds.
  static PackedTime of(std::int64_t packed, bool has_date);
  sql::Ticks clock() const;
};

}  // namespace tablecast::connect::mysql
