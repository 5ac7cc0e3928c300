#pragma once

#include "db/source_dialect.h"

namespace tablecast::connect::postgres {

sql::SourceDialect source_dialect();

}  // namespace tablecast::connect::postgres
