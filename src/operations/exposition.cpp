#include "operations/exposition.h"

#include "base/format.h"
#include "base/text.h"

namespace tablecast::operations {
namespace {

std::string sample(std::string_view name, const Labels& labels, double value) {
  std::vector<std::string> pairs;
  for (const auto& [label, text] : labels) {
    pairs.push_back(formatted(R"({}="{}")", label,
                              replace_all(replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\""), "\n", "\\n")));
  }
  return formatted("{}{} {}\n", name, pairs.empty() ? "" : "{" + join(pairs, ",") + "}", value);
}

}  // namespace

std::string& Exposition::family(std::string_view name, std::string_view type, std::string_view help) {
  std::string& text = families_[std::string(name)];
  if (text.empty()) text = formatted("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
  return text;
}

void Exposition::counter(std::string_view name, std::string_view help, const Labels& labels, double value) {
  family(name, "counter", help) += sample(name, labels, value);
}

void Exposition::gauge(std::string_view name, std::string_view help, const Labels& labels, double value) {
  family(name, "gauge", help) += sample(name, labels, value);
}

void Exposition::histogram(std::string_view name, std::string_view help, const Labels& labels,
                           const engine::Durations& durations) {
  constexpr auto& bounds = engine::Durations::bounds;
  std::string& text = family(name, "histogram", help);
  double count = 0;
  for (std::size_t i = 0; i < durations.counts.size(); ++i) {
    Labels bucket = labels;
    bucket.emplace_back("le", i < bounds.size() ? formatted("{}", bounds[i]) : "+Inf");
    count += static_cast<double>(durations.counts[i]);
    text += sample(formatted("{}_bucket", name), bucket, count);
  }
  text += sample(formatted("{}_sum", name), labels, durations.seconds);
  text += sample(formatted("{}_count", name), labels, count);
}

std::string Exposition::text() const {
  std::string all;
  for (const auto& [name, text] : families_) all += text;
  return all;
}

}  // namespace tablecast::operations
