#include "dataset/bulk/export_file.h"

#include <nlohmann/json.hpp>

#include "base/encoding.h"
#include "base/limits.h"
#include "dataset/schema/object_json.h"
#include "db/frame_rows.h"
#include "db/table_name.h"
#include "formats/compression.h"
#include "formats/frame_writer.h"
#include "store/parquet/csv_text.h"
#include "value/value_text.h"

namespace tablecast::dataset::bulk {
namespace {

namespace sql = connect::sql;

// Text is always quoted, which tells an empty one from a null.
void append_csv_row(std::string& out, sql::Row row) {
  for (const auto& value : row) {
    if (const auto* text = value.as<sql::Text>()) {
      out += sql::enclosed(text->text, '"');
    } else if (const auto* binary = value.as<sql::Bytes>()) {
      out += sql::enclosed(to_base64(binary->bytes), '"');
    } else {
      sql::append_text(out, value);
    }
    out += ',';
  }
  out.pop_back();
}

}  // namespace

// A frame's own CSV and JSON would spell binary and json values in other ways than the APIs do.
void write_export(const connect::Session& session, const ObjectSchema& schema, const Scan& objects,
                  connect::FileFormat format, const Path& path) {
  if (format == connect::FileFormat::parquet) return connect::write_frame(session, objects, path, {.format = format});
  const bool is_csv = format == connect::FileFormat::csv;
  connect::PackingWriter file(path, connect::Compression::none);
  std::string text;
  if (is_csv) store::append_csv_header(text, objects.schema, {});
  if (!is_csv && objects.rows == 0) text = "\n";  // MERGE takes a file with no bytes for an accident.
  sql::FrameRows rows(objects, session.stop);
  for (auto row = rows.next(); !row.empty(); row = rows.next()) {
    is_csv ? append_csv_row(text, row) : void(text += to_text(object_json(schema, row)));
    text += '\n';
    if (text.size() < limits::mebibyte) continue;
    file.write(text);
    text.clear();
  }
  file.write(text);
  file.finish();
}

}  // namespace tablecast::dataset::bulk
