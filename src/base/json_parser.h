// parse_json() and its rules are in base/json.h.
#pragma once

#include "base/json.h"
