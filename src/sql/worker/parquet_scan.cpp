#include <algorithm>
#include <map>

#include <duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp>
#include <duckdb/common/multi_file/multi_file_function.hpp>
#include <duckdb/common/multi_file/multi_file_reader.hpp>
#include <duckdb/main/database.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>
#include <fcntl.h>
#include <unistd.h>

#include "base/ids.h"
#include "sql/worker/inputs.h"
#include "store/parquet/remote_file.h"

namespace tablecast::sql {
namespace {

using namespace duckdb;

constexpr const char* function_name = "tablecast_files";

// The files that DuckDB may open: those of the scans that are bound now. Thread-safe.
class InputFiles : public FileSystem {
 public:
  explicit InputFiles(Inputs& inputs) : inputs_(inputs) {}

  // Its path is good for as long as the result lives.
  std::shared_ptr<const std::pair<std::string, DataFile>> offer(const DataFile& file) {
    const auto path = formatted("{}{}", input_folder, file.checksum.empty() ? random_id() : file.checksum);
    auto offered = std::make_shared<const std::pair<std::string, DataFile>>(path, file);
    const Lock lock(mutex_);
    std::erase_if(files_, [](const auto& known) { return known.second.expired(); });
    const auto [place, is_new] = files_.emplace(path, offered);
    return is_new ? offered : place->second.lock();
  }

  std::string GetName() const override { return "TablecastInputs"; }
  bool CanHandleFile(const string& path) override { return path.starts_with(input_folder); }
  string CanonicalizePath(const string& path, optional_ptr<FileOpener> /*opener*/) override { return path; }
  bool CanSeek() override { return true; }
  // For a file that is not, DuckDB asks for whole columns of a row group at once.
  bool OnDiskFile(FileHandle& handle) override { return static_cast<bool>(handle.Cast<Handle>().local); }
  int64_t GetFileSize(FileHandle& handle) override { return handle.Cast<Handle>().file.bytes; }
  timestamp_t GetLastModifiedTime(FileHandle& /*handle*/) override { return timestamp_t::epoch(); }
  string GetVersionTag(FileHandle& handle) override { return handle.path; }

  unique_ptr<FileHandle> OpenFile(const string& path, FileOpenFlags mode,
                                  optional_ptr<FileOpener> /*opener*/) override {
    auto handle = make_uniq<Handle>(*this, path, mode);
    DataFile& file = handle->file = offered(path);
    inputs_.keeping_error([&] {
      const auto copy = file.remote ? file.remote->better_copy(false) : store::LocalFile{from_file_uri(file.uri)};
      if (copy) handle->local = open_file(copy->path, O_RDONLY);
      if (copy) file.bytes = ::lseek(handle->local.get(), 0, SEEK_END);
    });
    return handle;
  }

  void Read(FileHandle& opened, void* buffer, int64_t count, idx_t start) override {
    const auto& handle = opened.Cast<Handle>();
    inputs_.keeping_error([&] {
      std::span bytes(static_cast<char*>(buffer), count);
      if (!handle.local) return handle.file.remote->read(static_cast<std::int64_t>(start), bytes);
      while (!bytes.empty()) {
        const auto got = ::pread(handle.local.get(), bytes.data(), bytes.size(), static_cast<off_t>(start));
        if (got <= 0) fail_with_errno("Cannot read " + handle.file.uri);
        bytes = bytes.subspan(got);
        start += got;
      }
    });
  }

 private:
  struct Handle : FileHandle {
    using FileHandle::FileHandle;
    void Close() override {}

    DataFile file;
    Descriptor local;
  };

  DataFile offered(const string& path) {
    const Lock lock(mutex_);
    return std::shared_ptr(files_.at(path))->second;
  }

  Inputs& inputs_;
  Mutex mutex_;
  std::map<std::string, std::weak_ptr<const std::pair<std::string, DataFile>>> files_ GUARDED_BY(mutex_);
};

struct ScanSetup : TableFunctionInfo {
  ScanSetup(Inputs& all, InputFiles& system, const TableFunction& parquet)
      : inputs(all), files(system), bind(parquet.bind) {}

  Inputs& inputs;
  InputFiles& files;
  table_function_bind_t bind;                                                              // That of read_parquet.
  std::map<std::pair<std::string, std::string>, unique_ptr<BaseStatistics>> known_bounds;  // By path and column.
};

class SkipDeleted : public DeleteFilter {
 public:
  explicit SkipDeleted(std::vector<std::int64_t> rows) : rows_(std::move(rows)) {}

  idx_t Filter(row_t start, idx_t count, SelectionVector& kept) override {
    const auto end = start + static_cast<row_t>(count);
    auto deleted = std::ranges::lower_bound(rows_, start);
    if (deleted == rows_.end() || *deleted >= end) return count;
    kept.Initialize(STANDARD_VECTOR_SIZE);
    sel_t* next = kept.data();
    for (row_t row = start; row < end; ++row, ++deleted) {
      const auto stop = deleted == rows_.end() ? end : std::min(*deleted, end);
      std::iota(next, next + (stop - row), static_cast<sel_t>(row - start));
      next += stop - row;
      if (row = stop; row == end) break;
    }
    return next - kept.data();
  }

 private:
  std::vector<std::int64_t> rows_;
};

// DuckDB gives a single file a thread for each row group that it saw while binding, and we spare it that look.
class FileList : public SimpleMultiFileList {
 public:
  using SimpleMultiFileList::SimpleMultiFileList;

  FileExpandResult GetExpandResult() const override { return FileExpandResult::MULTIPLE_FILES; }
  unique_ptr<MultiFileList> Copy() const override { return make_uniq<FileList>(paths); }
};

// Gives DuckDB's reader an input's files, columns and deleted rows.
class InputReader : public MultiFileReader {
 public:
  explicit InputReader(ScanSetup& given) : setup(given) {}

  static const InputReader& of(const FunctionData& bound) {
    return bound.Cast<MultiFileBindData>().multi_file_reader->Cast<InputReader>();
  }

  unique_ptr<MultiFileReader> Copy() const override { return make_uniq<InputReader>(*this); }

  vector<string> ParsePaths(const duckdb::Value& number) override {
    input = &setup.inputs.tables.at(number.GetValue<std::uint64_t>());
    return {};
  }

  shared_ptr<MultiFileList> CreateFileList(ClientContext& context, const vector<string>& /*paths*/,
                                           const FileGlobInput& /*glob*/) override {
    types = duckdb_types(context, input->schema);
    vector<OpenFileInfo> list;
    for (const auto& part : input->parts) {
      const auto deleted =
          setup.inputs.keeping_error([&] { return setup.inputs.finder.deleted_rows(part, setup.inputs.workspace); });
      for (std::size_t number = 0; const auto& file : part.files()) {
        files.push_back({setup.files.offer(file), deleted, number++});
        auto& listed = list.emplace_back(files.back().offered->first);
        listed.extended_info = make_shared_ptr<ExtendedOpenFileInfo>();
        listed.extended_info->options[function_name] = duckdb::Value::UBIGINT(files.size() - 1);
      }
    }
    return make_shared_ptr<FileList>(std::move(list));
  }

  bool Bind(MultiFileOptions& /*options*/, MultiFileList& /*list*/, vector<LogicalType>& column_types,
            vector<string>& names, MultiFileReaderBindData& /*bound*/) override {
    column_types = types;
    for (const auto& column : input->schema) names.push_back(column.name);
    return true;
  }

  ReaderInitializeType InitializeReader(MultiFileReaderData& opened, const MultiFileBindData& bound,
                                        const vector<MultiFileColumnDefinition>& columns,
                                        const vector<ColumnIndex>& ids, optional_ptr<TableFilterSet> filters,
                                        ClientContext& context, MultiFileGlobalState& state) override {
    const File& file = files.at(opened.reader->file.extended_info->options.at(function_name).GetValue<idx_t>());
    if (auto rows = file.deleted.of_file(file.number); !rows.empty()) {
      opened.reader->deletion_filter = make_uniq<SkipDeleted>(std::move(rows));
    }
    return MultiFileReader::InitializeReader(opened, bound, columns, ids, filters, context, state);
  }

  struct File {
    std::shared_ptr<const std::pair<std::string, DataFile>> offered;
    diff::DeletedRows deleted;
    std::size_t number;  // Within its part.
  };

  ScanSetup& setup;
  const Input* input = nullptr;
  vector<LogicalType> types;
  std::vector<File> files;
};

// What the footers say of a column. Deleted rows only leave the bounds wider than they need be.
unique_ptr<BaseStatistics> bounds_of(ClientContext& context, const FunctionData* data, column_t column) {
  constexpr std::size_t most_known = 20'000;
  const auto& bound = data->Cast<MultiFileBindData>();
  // A footer leaves NaN out.
  if (IsVirtualColumn(column) || bound.types[column].IsFloating() || bound.types[column].IsNested()) return nullptr;
  auto& known = InputReader::of(*data).setup.known_bounds;
  if (known.size() > most_known) known.clear();
  unique_ptr<BaseStatistics> all;
  for (const auto& file : bound.file_list->GetAllFiles()) {
    const std::pair key(file.path, bound.names[column]);
    if (!known.contains(key)) {
      const auto options = bound.interface->InitializeOptions(context, nullptr);
      const auto reader = bound.interface->CreateReader(context, file, *options, bound.file_options);
      for (const auto& name : bound.names) known[{file.path, name}] = reader->GetStatistics(context, name);
    }
    const auto& own = known.at(key);
    if (!own || own->GetType() != bound.types[column]) return nullptr;
    if (all) all->Merge(*own);
    if (!all) all = own->ToUnique();
  }
  return all;
}

// So that count(*) reads nothing.
vector<PartitionStatistics> as_one_partition(ClientContext& /*context*/, GetPartitionStatsInput& call) {
  PartitionStatistics whole;
  whole.count = InputReader::of(*call.bind_data).input->rows();
  whole.count_type = CountType::COUNT_EXACT;
  return {whole};
}

unique_ptr<FunctionData> bind_files(ClientContext& context, TableFunctionBindInput& call, vector<LogicalType>& types,
                                    vector<string>& names) {
  // Otherwise it would skip a row group whose only match is a NaN.
  call.named_parameters["can_have_nan"] = duckdb::Value::BOOLEAN(true);
  return call.info->Cast<ScanSetup>().bind(context, call, types, names);
}

bool has_parquet_type(const ColumnType& type) {
  using enum TypeKind;
  return type.kind != null && type.kind != time && type.kind != duration &&
         (type.kind != structure || !type.children.empty()) &&
         std::ranges::all_of(type.children, has_parquet_type, &Column::type);
}

}  // namespace

void add_parquet_scan(ExtensionLoader& loader, const shared_ptr<Inputs>& inputs) {
  auto files = make_uniq<InputFiles>(*inputs);
  TableFunction scan = loader.GetTableFunction("read_parquet").functions.GetFunctionByOffset(0);
  scan.function_info = make_shared_ptr<ScanSetup>(*inputs, *files, scan);
  scan.name = function_name;
  scan.arguments = {LogicalType::UBIGINT};
  scan.bind = bind_files;
  scan.get_multi_file_reader = [](const TableFunction& function) -> unique_ptr<MultiFileReader> {
    return make_uniq<InputReader>(function.function_info->Cast<ScanSetup>());
  };
  scan.statistics = bounds_of;
  scan.cardinality = [](ClientContext& /*context*/, const FunctionData* bound) {
    return make_uniq<NodeStatistics>(InputReader::of(*bound).input->rows());
  };
  scan.get_partition_stats = as_one_partition;
  scan.to_string = [](TableFunctionToStringInput& call) {
    InsertionOrderPreservingMap<string> facts;
    facts["Table"] = InputReader::of(*call.bind_data).input->name;
    return facts;
  };
  scan.dynamic_to_string = nullptr;
  // The optimizer then copies a scan by binding it again.
  scan.serialize = nullptr;
  scan.deserialize = nullptr;
  loader.RegisterFunction(std::move(scan));
  loader.GetDatabaseInstance().GetFileSystem().RegisterSubSystem(std::move(files));
}

bool is_read_exactly_by_duckdb(const Input& input, const Column& column) {
  const auto has_it = [&](const Scan& part) {
    const auto found = std::ranges::find(part.schema, column.name, &Column::name);
    if (found == part.schema.end()) return false;
    // A decimal's precision differs only where its values are known to fit.
    ColumnType type = found->type;
    type.precision = column.type.precision;
    return type == column.type;
  };
  return !input.batches && has_parquet_type(column.type) && std::ranges::all_of(input.parts, has_it);
}

void scan_files_instead(ClientContext& context, LogicalGet& feed) {
  auto& entry =
      Catalog::GetSystemCatalog(context).GetEntry<TableFunctionCatalogEntry>(context, DEFAULT_SCHEMA, function_name);
  feed.function = entry.functions.GetFunctionByOffset(0);
  const TableFunctionRef reference;
  TableFunctionBindInput call(feed.parameters, feed.named_parameters, feed.input_table_types, feed.input_table_names,
                              feed.function.function_info.get(), nullptr, feed.function, reference);
  vector<LogicalType> types;
  vector<string> names;
  feed.bind_data = feed.function.bind(context, call, types, names);
  feed.virtual_columns = feed.function.get_virtual_columns(context, feed.bind_data.get());
}

}  // namespace tablecast::sql
