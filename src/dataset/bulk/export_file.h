#pragma once

#include "connect/connector.h"
#include "dataset/schema/object_schema.h"
#include "formats/file_format.h"
#include "model/scan.h"

namespace tablecast::dataset::bulk {

// Writes a table's objects in the form that file_objects.h reads back the same. `objects` has ObjectSchema::columns().
void write_export(const connect::Session& session, const ObjectSchema& schema, const Scan& objects,
                  connect::FileFormat format, const Path& path);

}  // namespace tablecast::dataset::bulk
