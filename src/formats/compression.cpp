#include "formats/compression.h"

#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/util/compression.h>

#include "base/error.h"
#include "base/limits.h"
#include "store/parquet/arrow_status.h"

namespace tablecast::formats {
namespace {

using store::unwrap;

std::unique_ptr<arrow::util::Codec> make_codec(Compression compression) {
  constexpr int usual_gzip_level = 6;  // Arrow's own choice, 9, takes several times as long.
  return unwrap(compression == Compression::gzip
                    ? arrow::util::Codec::Create(arrow::Compression::GZIP, usual_gzip_level)
                    : arrow::util::Codec::Create(arrow::Compression::ZSTD));
}

Compression compression_in(std::string_view head) {
  if (head.starts_with("\x1F\x8B")) return Compression::gzip;
  // The second is a frame to skip, with which parallel compressors begin.
  return head == "\x28\xB5\x2F\xFD" || head == "\x50\x2A\x4D\x18" ? Compression::zstd : Compression::none;
}

}  // namespace

void check_expansion(std::int64_t packed, std::int64_t unpacked) {
  if (unpacked > limits::freely_unpacked_bytes && unpacked / limits::unpacking_ratio > packed) {
    fail(Code::too_large, "It unpacks to over {} times its size, which is the limit", limits::unpacking_ratio);
  }
}

InputFile unpacked(const connect::Session& session, const InputFile& file) {
  const ByteReader packed(file.path);
  const auto compression = compression_in(packed.read(0, 4));
  if (compression == Compression::none) return file;

  const auto codec = make_codec(compression);
  const auto stream = unwrap(
      arrow::io::CompressedInputStream::Make(codec.get(), unwrap(arrow::io::ReadableFile::Open(file.path.string()))));
  InputFile plain{file.name, session.scratch.new_file(".unpacked")};
  PackingWriter writer(plain.path, Compression::none);
  std::string buffer(limits::mebibyte, '\0');
  const auto read = [&] { return unwrap(stream->Read(std::ssize(buffer), buffer.data())); };
  std::int64_t total = 0;
  while (const auto count = at_place("Cannot unpack it", read)) {
    connect::throw_if_stopped(session.stop);
    total += count;
    check_expansion(packed.size(), total);
    writer.write(std::string_view(buffer).substr(0, count));
  }
  writer.finish();
  return plain;
}

PackingWriter::PackingWriter(const Path& path, Compression compression)
    : stream_(unwrap(arrow::io::FileOutputStream::Open(path.string()))) {
  if (compression == Compression::none) return;
  codec_ = make_codec(compression);
  stream_ = unwrap(arrow::io::CompressedOutputStream::Make(codec_.get(), stream_));
}

PackingWriter::~PackingWriter() {
  // Arrow's own destructor would try to finish the stream, on a disk that may be full.
  if (!stream_->closed()) stream_->Abort().Warn();
}

void PackingWriter::write(std::string_view bytes) { store::check(stream_->Write(bytes)); }

void PackingWriter::finish() { store::check(stream_->Close()); }

}  // namespace tablecast::formats
