// The rows of a file as objects. Values are read as their fields' types: nothing is inferred from the file.
#pragma once

#include <functional>

#include "connect/connector.h"
#include "dataset/bulk/given_object.h"
#include "formats/input_file.h"

namespace tablecast::dataset::bulk {

// Each call fills the object with the next row, checked, or returns false at the end. Errors name the file and the line
// or row. It must not outlive the session or the object.
using NextObject = std::function<bool()>;

// These two take UTF-8.
NextObject csv_objects(const connect::Session& session, const connect::InputFile& file, GivenObject& object);
NextObject json_objects(const connect::InputFile& file, GivenObject& object);

NextObject parquet_objects(const connect::Session& session, const connect::InputFile& file, GivenObject& object);

}  // namespace tablecast::dataset::bulk
