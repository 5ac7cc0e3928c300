// Lists and reads the files that a bulk action loads, and says where its exports go.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "connectors/files/storage.h"
#include "dataset/bulk/data_location.h"
#include "dataset/bulk/record.h"
#include "dataset/schema/object_schema.h"
#include "formats/input_file.h"

namespace tablecast::dataset::bulk {

// The folder that an action names, which holds `<Schema>/<files>`.
class DataFolder {
 public:
  DataFolder(const Action& action, const std::vector<DataLocation>& locations, const Home& home, std::stop_token stop);

  const connect::Session& session() const { return session_; }
  const connect::Storage& storage() const { return *storage_; }

  // By the schema's position, and in order of name. Refuses a layout that would leave data unread, or that has none.
  std::map<std::size_t, std::vector<connect::StoredFile>> files(const ObjectSchemas& schemas) const;
  // Gives `read` an unpacked local file, and removes any copies afterwards. A passing fault if the file changes.
  void read(const connect::StoredFile& file, const std::function<void(const formats::InputFile&)>& read) const;

  // Where a schema's export goes. Refuses if other files are there, as they would be loaded with it.
  std::string export_path(const ObjectSchema& schema) const;

 private:
  connect::Listing list(const std::string& folder, const ObjectSchemas& wanted = {}) const;

  formats::FileFormat format_;
  DataPlace place_;
  ScratchFolder scratch_;
  connect::Session session_;
  std::unique_ptr<connect::Storage> storage_;
};

}  // namespace tablecast::dataset::bulk
