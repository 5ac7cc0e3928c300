#include <memory>

#include "dataset/bulk/file_objects.h"
#include "db/frame_rows.h"
#include "formats/parquet/parquet_reader.h"

namespace tablecast::dataset::bulk {
namespace {

class ParquetObjects {
 public:
  ParquetObjects(const connect::Session& session, const formats::InputFile& file, GivenObject& object)
      : name_(file.name),
        object_(object),
        frame_(formats::read_parquet(session, {&file, 1}).front()),
        rows_(frame_, session.stop) {
    at_place(name_, [&] {
      for (const auto& column : frame_.schema) positions_.push_back(object.position_of(column.name));
    });
  }

  bool next() {
    const auto row = rows_.next();
    if (row.empty()) return false;
    try {
      object_.clear();
      for (std::size_t column = 0; column < row.size(); ++column) {
        if (positions_[column]) object_.set(*positions_[column], row[column]);
      }
      object_.check();
    } catch (const Error& error) {
      throw error.at(formatted("{}, row {}", name_, rows_.number()));
    }
    return true;
  }

 private:
  std::string name_;
  GivenObject& object_;
  Scan frame_;
  db::FrameRows rows_;
  std::vector<std::optional<std::size_t>> positions_;  // Beside the file's columns.
};

}  // namespace

NextObject parquet_objects(const connect::Session& session, const formats::InputFile& file, GivenObject& object) {
  return [rows = std::make_shared<ParquetObjects>(session, file, object)] { return rows->next(); };
}

}  // namespace tablecast::dataset::bulk
