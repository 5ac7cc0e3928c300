// The numbers of an object are checked in object_requests.h.
#pragma once

#include "api/http/object_requests.h"
#include "base/exact_numbers.h"
