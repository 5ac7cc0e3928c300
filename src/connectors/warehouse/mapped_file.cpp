#include "connectors/warehouse/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/files.h"

namespace tablecast::connect::warehouse {

MappedFile::MappedFile(const DataFile& file) {
  const auto path = from_file_uri(file.uri);
  const auto descriptor = open_file(path, O_RDONLY);
  const auto size = std::filesystem::file_size(path);
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor.get(), 0);
  if (start == MAP_FAILED) fail_with_errno(formatted("Cannot read {}", path.string()));
  bytes_ = {static_cast<char*>(start), size};
}

MappedFile::~MappedFile() { ::munmap(bytes_.data(), bytes_.size()); }

}  // namespace tablecast::connect::warehouse
