#pragma once

#include "connect/sql/source_dialect.h"

namespace tablecast::connect::postgres {

sql::SourceDialect source_dialect();

}  // namespace tablecast::connect::postgres
