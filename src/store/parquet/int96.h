// Parquet's old timestamp type holds nanoseconds of any year, and each of Arrow's units silently loses one or the
// other.
#pragma once

#include <arrow/type_fwd.h>

namespace parquet {
class ParquetFileReader;
}

namespace tablecast::store {

// Microseconds, unless a value has finer digits. Reads only INT96 columns. Throws `invalid` if neither unit would do.
arrow::TimeUnit::type exact_int96_unit(parquet::ParquetFileReader& file);

}  // namespace tablecast::store
