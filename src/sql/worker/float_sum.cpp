#include "sql/worker/float_sum.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/catalog/catalog_entry/aggregate_function_catalog_entry.hpp>
#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>
#include <duckdb/common/vector_operations/binary_executor.hpp>
#include <duckdb/common/vector_operations/ternary_executor.hpp>
#include <duckdb/function/aggregate_function.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>

namespace tablecast::sql {
namespace {

using namespace duckdb;

// DuckDB aligns states to eight bytes.
using Amount __attribute__((aligned(8))) = __int128;

// A finite double is an integer times a power of two. Its bin takes the integers of 32 neighbouring powers, with room
// for 2^43 rows. Three more bins count the values that are not finite.
constexpr int bits_per_bin = 32;
constexpr int finite_bins = 64;
constexpr int infinity_bin = 64, negative_infinity_bin = 65, nan_bin = 66;
constexpr int bins = 67;
constexpr int least_exponent = -1074;

struct Bins {
  Amount amounts[bins];  // NOLINT(modernize-avoid-c-arrays): a template would drop the alignment.
};

double round_once(const Bins& sum, int sign = 1) {
  constexpr std::size_t carry_digits = 4;
  std::array<std::uint32_t, finite_bins + carry_digits> digits{};
  __int128 carry = 0;
  for (std::size_t at = 0; at < digits.size(); ++at, carry >>= bits_per_bin) {
    if (at < finite_bins) carry += sign * sum.amounts[at];
    digits[at] = static_cast<std::uint32_t>(carry);
  }
  if (carry < 0) return -round_once(sum, -sign);
  int top = static_cast<int>(digits.size()) - 1;
  while (top > 2 && digits[top] == 0) --top;
  unsigned __int128 leading = 0;
  for (int at = top; at > top - 3; --at) leading = leading << bits_per_bin | digits[at];
  // Whatever lies below only breaks a tie.
  for (int at = 0; at < top - 2; ++at) leading |= digits[at] != 0 ? 1 : 0;
  return std::ldexp(static_cast<double>(leading), (top - 2) * bits_per_bin + least_exponent);
}

// The values of most columns fall in two or three bins, so a state has room for three, and takes more on demand.
class ExactSum {
 public:
  void add(double value, idx_t times, ArenaAllocator& arena) {
    constexpr int fraction_bits = 52;
    constexpr std::uint64_t leading_one = std::uint64_t{1} << fraction_bits;
    count += static_cast<std::int64_t>(times);
    if (value == 0) return;
    if (!std::isfinite(value)) {
      return add_to(std::isnan(value) ? nan_bin : value > 0 ? infinity_bin : negative_infinity_bin, times, arena);
    }
    const auto bits = std::bit_cast<std::uint64_t>(value);
    const auto biased = static_cast<int>(bits >> fraction_bits & 0x7FF);
    const int power = std::max(biased - 1, 0);
    const auto size = static_cast<std::int64_t>((bits & (leading_one - 1)) | (biased == 0 ? 0 : leading_one));
    const __int128 amount = __int128{value < 0 ? -size : size} * (std::int64_t{1} << power % bits_per_bin);
    add_to(power / bits_per_bin, amount * times, arena);
  }

  void add_to(int bin, __int128 amount, ArenaAllocator& arena) {
    const auto slot = static_cast<unsigned>(bin) % slots;
    if (bins_[slot] != bin && amounts_[slot] != 0) [[unlikely]] {
      if (rest_ == nullptr) rest_ = new (arena.AllocateAligned(sizeof(Bins))) Bins{};
      rest_->amounts[bin] += amount;
      return;
    }
    bins_[slot] = static_cast<std::uint8_t>(bin);
    amounts_[slot] += amount;
  }

  template <typename Take>
  void for_each_bin(const Take& take) const {
    for (unsigned slot = 0; slot < slots; ++slot) {
      if (amounts_[slot] != 0) take(bins_[slot], amounts_[slot]);
    }
    for (int bin = 0; rest_ != nullptr && bin < bins; ++bin) {
      if (rest_->amounts[bin] != 0) take(bin, rest_->amounts[bin]);
    }
  }

  double value() const {
    int used = 0;
    double only = 0;
    for_each_bin([&](int bin, __int128 amount) {
      used += bin < finite_bins ? 1 : 2;
      only = std::ldexp(static_cast<double>(amount), bin * bits_per_bin + least_exponent);
    });
    if (used <= 1) return only;
    using Limits = std::numeric_limits<double>;
    Bins all{};
    for_each_bin([&](int bin, __int128 amount) { all.amounts[bin] += amount; });
    const bool is_high = all.amounts[infinity_bin] != 0, is_low = all.amounts[negative_infinity_bin] != 0;
    if (all.amounts[nan_bin] != 0 || (is_high && is_low)) return Limits::quiet_NaN();
    return is_high ? Limits::infinity() : is_low ? -Limits::infinity() : round_once(all);
  }

  // The count, and then each bin's number and amount.
  std::string bytes() const {
    std::string text(reinterpret_cast<const char*>(&count), sizeof count);
    for_each_bin([&](int bin, __int128 amount) {
      (text += static_cast<char>(bin)).append(reinterpret_cast<const char*>(&amount), sizeof amount);
    });
    return text;
  }

  void add_bytes(std::string_view text, int sign, ArenaAllocator& arena) {
    count += sign * Load<std::int64_t>(const_data_ptr_cast(&text.at(0)));
    for (auto at = sizeof count; at < text.size(); at += 1 + sizeof(__int128)) {
      add_to(text[at], sign * Load<__int128>(const_data_ptr_cast(&text[at + 1])), arena);
    }
  }

  std::int64_t count = 0;

 private:
  static constexpr unsigned slots = 3;

  Amount amounts_[slots]{};  // NOLINT(modernize-avoid-c-arrays)
  Bins* rest_ = nullptr;
  std::array<std::uint8_t, slots> bins_{};
};

// The steps of an aggregate, under the names by which DuckDB calls them.
struct Summing {
  static bool IgnoreNull() { return true; }

  template <typename State>
  static void Initialize(State& state) {
    new (&state) State();
  }
  template <typename Input, typename State, typename Self>
  static void Operation(State& state, const Input& value, AggregateUnaryInput& call) {
    state.add(value, 1, call.input.allocator);
  }
  template <typename Input, typename State, typename Self>
  static void ConstantOperation(State& state, const Input& value, AggregateUnaryInput& call, idx_t times) {
    state.add(value, times, call.input.allocator);
  }
  template <typename State, typename Self>
  static void Combine(const State& source, State& target, AggregateInputData& call) {
    target.count += source.count;
    source.for_each_bin([&](int bin, __int128 amount) { target.add_to(bin, amount, call.allocator); });
  }
};

template <bool is_average>
struct Total : Summing {
  template <typename Result, typename State>
  static void Finalize(State& state, Result& result, AggregateFinalizeData& call) {
    if (state.count == 0) return call.ReturnNull();
    result = state.value() / (is_average ? static_cast<double>(state.count) : 1);
  }
};

struct Keeping : Summing {
  template <typename Result, typename State>
  static void Finalize(State& state, Result& result, AggregateFinalizeData& call) {
    result = StringVector::AddStringOrBlob(call.result, state.bytes());
  }
};

struct Merging : Keeping {
  template <typename Bytes, typename Sign, typename State, typename Self>
  static void Operation(State& state, const Bytes& total, const Sign& sign, AggregateBinaryInput& call) {
    state.add_bytes({total.GetData(), total.GetSize()}, sign, call.input.allocator);
  }
};

void value_of_total(DataChunk& arguments, ExpressionState& state, Vector& result) {
  ArenaAllocator arena(state.GetAllocator());
  BinaryExecutor::ExecuteWithNulls<string_t, bool, double>(
      arguments.data[0], arguments.data[1], result, arguments.size(),
      [&](string_t total, bool is_average, ValidityMask& valid, idx_t row) {
        ExactSum sum;
        sum.add_bytes({total.GetData(), total.GetSize()}, 1, arena);
        if (sum.count == 0) valid.SetInvalid(row);
        return sum.value() / (is_average ? static_cast<double>(sum.count) : 1);
      });
}

// Step for step as DuckDB's avg ends, so that both round alike.
void average_of_total(DataChunk& arguments, ExpressionState& /*state*/, Vector& result) {
  const auto& type = arguments.data[0].GetType();
  const auto scale = Hugeint::Cast<double>(
      Hugeint::POWERS_OF_TEN[type.id() == LogicalTypeId::DECIMAL ? DecimalType::GetScale(type) : 0]);
  TernaryExecutor::Execute<hugeint_t, std::int64_t, bool, double>(
      arguments.data[0], arguments.data[1], arguments.data[2], result, arguments.size(),
      [&](hugeint_t sum, std::int64_t count, bool is_small) {
        if (is_small) return Hugeint::Cast<double>(sum) / (static_cast<double>(count) * scale);
        return static_cast<double>(Hugeint::Cast<long double>(sum) / (static_cast<long double>(count) * scale));
      });
}

template <typename Steps>
void replace(DatabaseInstance& database, const char* name) {
  const auto transaction = CatalogTransaction::GetSystemTransaction(database);
  auto& schema = Catalog::GetSystemCatalog(database).GetSchema(transaction, DEFAULT_SCHEMA);
  auto& entry = *schema.GetEntry(transaction, CatalogType::AGGREGATE_FUNCTION_ENTRY, name);
  for (auto& function : entry.Cast<AggregateFunctionCatalogEntry>().functions.functions) {
    if (function.arguments.at(0) != LogicalType::DOUBLE) continue;
    auto exact =
        AggregateFunction::UnaryAggregate<ExactSum, double, double, Steps>(LogicalType::DOUBLE, LogicalType::DOUBLE);
    exact.name = function.name;
    exact.catalog_name = function.catalog_name;
    exact.schema_name = function.schema_name;
    exact.SetOrderDependent(AggregateOrderDependent::NOT_ORDER_DEPENDENT);
    function = std::move(exact);
  }
}

}  // namespace

void add_float_sums(ExtensionLoader& loader) {
  replace<Total<false>>(loader.GetDatabaseInstance(), "sum");
  replace<Total<true>>(loader.GetDatabaseInstance(), "avg");
  replace<Total<true>>(loader.GetDatabaseInstance(), "mean");

  auto total =
      AggregateFunction::UnaryAggregate<ExactSum, double, string_t, Keeping>(LogicalType::DOUBLE, LogicalType::BLOB);
  total.name = "tablecast_float_total";
  loader.RegisterFunction(std::move(total));
  auto totals = AggregateFunction::BinaryAggregate<ExactSum, string_t, std::int32_t, string_t, Merging>(
      LogicalType::BLOB, LogicalType::INTEGER, LogicalType::BLOB);
  totals.name = "tablecast_float_totals";
  loader.RegisterFunction(std::move(totals));
  loader.RegisterFunction(ScalarFunction("tablecast_float_value", {LogicalType::BLOB, LogicalType::BOOLEAN},
                                         LogicalType::DOUBLE, value_of_total));
  loader.RegisterFunction(ScalarFunction("tablecast_average",
                                         {LogicalType::ANY, LogicalType::BIGINT, LogicalType::BOOLEAN},
                                         LogicalType::DOUBLE, average_of_total));
}

}  // namespace tablecast::sql
