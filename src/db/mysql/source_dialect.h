#pragma once

#include "db/source_dialect.h"

namespace tablecast::connect::mysql {

sql::SourceDialect source_dialect();

}  // namespace tablecast::connect::mysql
