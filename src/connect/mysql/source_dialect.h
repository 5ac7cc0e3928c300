#pragma once

#include "connect/sql/source.h"

namespace tablecast::connect::mysql {

sql::SourceDialect source_dialect();

}  // namespace tablecast::connect::mysql
