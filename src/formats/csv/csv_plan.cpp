#include "formats/csv/csv_plan.h"

#include <algorithm>
#include <map>
#include <set>

namespace tablecast::connect {
namespace {

bool proves_decimal_commas(const CsvSurvey& survey) {
  // Where commas separate fields, "1,5" is as likely a list. "1.234,5" is not.
  return std::ranges::any_of(survey.profiles, [&](const ValueProfile& profile) {
    return profile.proves_decimal_comma() && (survey.layout.syntax.separator != ',' || profile.has_groups());
  });
}

bool proves_decimal_points(const CsvSurvey& survey) {
  return std::ranges::any_of(survey.profiles, &ValueProfile::proves_decimal_point);
}

// The type that an option gives the column, or else the one that it had.
std::optional<TypeKind> expected_kind(const std::string& name, const ReadOptions& options, const Schema& earlier) {
  if (const auto given = options.schema_overrides.find(name); given != options.schema_overrides.end())
    return given->second.kind;
  const auto before = std::ranges::find(earlier, name, &Column::name);
  return before == earlier.end() ? std::nullopt : std::optional(before->type.kind);
}

// Semicolons come from places that write 1.200 for a thousand and more. Other separators take a sign, and commas two.
bool may_have_thousands_points(const ValueProfile& profile, const CsvLayout& layout, std::optional<TypeKind> expected) {
  using enum TypeKind;
  if (!profile.has_doubtful_points()) return false;
  if (layout.syntax.separator == ';') return true;
  if (!profile.has_integers() || expected == float32 || expected == float64 || expected == decimal) return false;
  const bool is_padded = profile.has_padded_fractions();
  const bool is_large = profile.has_integers_just_below_thousand();
  const bool was_whole = expected >= int8 && expected <= uint64;
  const bool has_commas_between = layout.syntax.separator == ',' && layout.columns.size() > 1;
  return has_commas_between ? is_padded && (is_large || was_whole) : is_padded || is_large;
}

}  // namespace

CsvPlan plan_conversions(std::span<const CsvSurvey> surveys, const ReadOptions& options, const Schema& earlier) {
  CsvPlan plan;
  std::map<std::string, ValueProfile> together;
  std::set<char> with_decimal_commas;  // By separator.
  std::set<char> with_decimal_points;
  for (const auto& survey : surveys) {
    if (proves_decimal_commas(survey)) with_decimal_commas.insert(survey.layout.syntax.separator);
    if (proves_decimal_points(survey)) with_decimal_points.insert(survey.layout.syntax.separator);
  }
  for (const auto& survey : surveys) {
    // A file that proves neither mark follows the files like it.
    const bool follows = !proves_decimal_points(survey) && with_decimal_commas.contains(survey.layout.syntax.separator);
    const bool decimal_commas = follows || proves_decimal_commas(survey);
    const bool has_points = with_decimal_points.contains(survey.layout.syntax.separator);
    auto& conversions = plan.files.emplace_back(survey.profiles.size());
    for (std::size_t index = 0; index < conversions.size(); ++index) {
      const CsvColumn& column = survey.layout.columns[index];
      ValueProfile profile = survey.profiles[index];
      if (column.is_unnamed && profile.is_empty()) continue;
      const bool is_doubtful = !has_points && may_have_thousands_points(profile, survey.layout,
                                                                        expected_kind(column.name, options, earlier));
      const char mark = options.decimal_comma ? profile.follow_mark(*options.decimal_comma,
                                                                    options.schema_overrides.contains(column.name))
                                              : profile.settle_mark(decimal_commas || is_doubtful);
      conversions[index] = Conversion{
          .decimal_mark = mark, .has_groups = profile.has_groups(), .has_stored_numbers = profile.has_stored_numbers()};
      together[column.name].merge(profile);
    }
  }

  std::map<std::string, ColumnType> types = options.schema_overrides;
  for (const auto& [name, profile] : together) {
    const auto [type, is_inferred] = types.emplace(name, profile.type_following(name, earlier));
    if (!is_inferred || type->second.kind != TypeKind::string) continue;
    if (const auto why = profile.why_text(options, false))
      plan.warnings.push_back(formatted("Column '{}' stays text: {}", name, *why));
  }
  for (std::size_t file = 0; file < surveys.size(); ++file) {
    for (std::size_t index = 0; index < plan.files[file].size(); ++index) {
      auto& conversion = plan.files[file][index];
      if (!conversion) continue;
      const auto& name = surveys[file].layout.columns[index].name;
      conversion->type = types.at(name);
      conversion->day_order = together.at(name).day_order();
      if (conversion->type.kind == TypeKind::string) conversion = Conversion{conversion->type};
    }
  }
  return plan;
}

}  // namespace tablecast::connect
