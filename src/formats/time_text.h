// The names of base/calendar.h with which files' dates and times are read.
#pragma once

#include "base/calendar.h"

namespace tablecast::connect {

using tablecast::DayOrder;
using tablecast::scan_time;

}  // namespace tablecast::connect
