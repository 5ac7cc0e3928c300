#include "versions/spans.h"

#include <limits>
#include <memory>

#include <zstd.h>

#include "base/error.h"

namespace tablecast::versions {
namespace {

void append_number(std::string& bytes, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  bytes += static_cast<char>(number);
}

[[noreturn]] void refuse() { fail(Code::invalid, "Its list of rows is damaged"); }

std::uint64_t take_number(std::string_view& bytes) {
  std::uint64_t number = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<std::uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    number |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return number;
  }
  refuse();
}

std::int64_t& end_in_source(std::vector<std::int64_t>& ends, const Span& span) {
  if (std::ssize(ends) <= span.source) ends.resize(span.source + 1);
  return ends[span.source];
}

}  // namespace

void add_row(std::vector<Span>& spans, std::int32_t source, std::int64_t row) {
  if (!spans.empty()) {
    Span& last = spans.back();
    if (last.source == source && last.first + last.count == row &&
        last.count < std::numeric_limits<std::int32_t>::max()) {
      ++last.count;
      return;
    }
  }
  spans.push_back({row, 1, source});
}

std::string encode_spans(std::span<const Span> spans) {
  std::string numbers;
  append_number(numbers, spans.size());
  for (const auto& span : spans) append_number(numbers, span.source);
  for (const auto& span : spans) append_number(numbers, span.count);
  std::vector<std::int64_t> ends;
  for (const auto& span : spans) {
    const auto jump = span.first - std::exchange(end_in_source(ends, span), span.first + span.count);
    append_number(numbers, jump < 0 ? (-2 * jump) - 1 : 2 * jump);
  }

  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(numbers.size()), '\0');
  const auto size = ZSTD_compress2(context.get(), frame.data(), frame.size(), numbers.data(), numbers.size());
  if (ZSTD_isError(size) != 0) fail(Code::internal, "zstd: {}", ZSTD_getErrorName(size));
  frame.resize(size);
  return frame;
}

std::vector<Span> decode_spans(std::string_view bytes, std::int64_t rows) {
  constexpr std::uint64_t most_bytes_per_span = 20;
  const auto size = ZSTD_getFrameContentSize(bytes.data(), bytes.size());
  if (size > most_bytes_per_span * (rows + 1)) refuse();
  std::string numbers(size, '\0');
  if (ZSTD_decompress(numbers.data(), numbers.size(), bytes.data(), bytes.size()) != size) refuse();

  std::string_view rest = numbers;
  const auto count = take_number(rest);
  if (count > size) refuse();
  std::vector<Span> spans(count);
  for (auto& span : spans) span.source = static_cast<std::int32_t>(take_number(rest));
  for (auto& span : spans) rows -= span.count = static_cast<std::int32_t>(take_number(rest));
  std::vector<std::int64_t> ends;
  for (auto& span : spans) {
    const auto zigzag = static_cast<std::int64_t>(take_number(rest));
    auto& end = end_in_source(ends, span);
    span.first = end + (zigzag % 2 == 0 ? zigzag / 2 : -(zigzag + 1) / 2);
    end = span.first + span.count;
  }
  if (rows != 0 || !rest.empty()) refuse();
  return spans;
}

}  // namespace tablecast::versions
