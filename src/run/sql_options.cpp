#include "run/sql_options.h"

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include <nlohmann/json.hpp>
#include <yaml-cpp/yaml.h>

#include "base/error.h"
#include "base/text.h"

namespace tablecast::run {
namespace {

using namespace std::string_view_literals;

const std::vector<std::string> option_names{"trigger_by", "keys",    "retries", "timeout",
                                            "on_failure", "refresh", "history"};

struct Option {
  std::string name;
  std::string value;
};

// "Note: ..." and "https://..." are prose. A known option in other letters is not, as ignoring it would be worse.
std::optional<Option> option_in(std::string_view comment) {
  const auto colon = comment.find(':');
  if (colon == std::string_view::npos || comment.substr(colon).starts_with("://")) return std::nullopt;
  const std::string name(trim(comment.substr(0, colon)));
  const bool is_word = !name.empty() && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_-") == std::string::npos;
  Option option{name, std::string(trim(comment.substr(colon + 1)))};
  const auto plain = replace_all(to_lower(name), " ", "_");
  // These two are everyday words, as in "History: written in May".
  const bool may_be_prose = (plain == "history" || plain == "refresh") &&
                            !std::ranges::contains(std::array{"true"sv, "false"sv, "auto"sv, "incremental"sv, "full"sv},
                                                   to_lower(option.value));
  return is_word || (std::ranges::contains(option_names, plain) && !may_be_prose) ? std::optional(std::move(option))
                                                                                  : std::nullopt;
}

std::string word(const YAML::Node& value) {
  if (!value.IsScalar()) fail(Code::invalid, "Expected one value");
  return value.Scalar();
}

std::string one_of(const YAML::Node& value, const std::vector<std::string>& choices) {
  if (!std::ranges::contains(choices, word(value))) fail(Code::invalid, "Expected one of {}", join(choices, ", "));
  return word(value);
}

std::vector<std::string> words(const YAML::Node& value) {
  if (!value.IsSequence()) fail(Code::invalid, "Expected a list, as in [a, b]");
  std::vector<std::string> items;
  for (const auto& item : value) items.push_back(word(item));
  return items;
}

Json number(const YAML::Node& value) {
  Json parsed = is_valid_json(word(value)) ? parse_json(word(value)) : Json();
  if (!parsed.is_number()) fail(Code::invalid, "Expected a number");
  return parsed;
}

std::vector<std::string> table_names(const YAML::Node& value) {
  auto names = words(value);
  for (auto& name : names) name = replace_all(name, ".", "/");
  return names;
}

Json trigger(const YAML::Node& value) {
  if (!value.IsMap()) return {{"type", "tables"}, {"tables", table_names(value)}};
  Json given = Json::object();
  for (const auto& entry : value) {
    const auto name = word(entry.first);
    given[name] = name == "tables" ? Json(table_names(entry.second)) : Json(word(entry.second));
  }
  if (given.contains("cron")) {
    JsonObject(given).allow_only({"cron", "timezone"});
    return {{"type", "cron"}, {"mask", given["cron"]}, {"timezone", given.value("timezone", "UTC")}};
  }
  JsonObject(given).allow_only({"tables", "on", "cron"});
  given["type"] = given.contains("tables") ? "tables" : "inputs";
  return given;
}

void set(const Option& option, const std::string& output, Json& definition) {
  const auto& name = option.name;
  if (!std::ranges::contains(option_names, name)) {
    const auto nearest = suggestion(name, option_names);
    fail(Code::invalid, "'{}' is not an option{}", name,
         nearest.empty() ? formatted(". There are {}. To make this line a comment, start it with a capital",
                                     join(option_names, ", "))
                         : nearest);
  }
  try {
    const YAML::Node value = YAML::Load(option.value);
    if (name == "trigger_by") definition["trigger"] = trigger(value);
    if (name == "keys") definition[name][output] = words(value);
    if (name == "retries" || name == "timeout") definition[name] = number(value);
    if (name == "on_failure") definition[name] = word(value);
    if (name == "refresh") definition[name] = one_of(value, {"auto", "incremental", "full"});
    if (name == "history" && one_of(value, {"true", "false"}) == "true") definition[name] = Json::array({output});
  } catch (const YAML::Exception& error) {
    fail(Code::invalid, "{}: {}", name, error.msg);
  } catch (const Error& error) {
    throw error.at(name);
  }
}

// They nest. The parser has already found that each one ends.
void skip_block_comment(std::string_view& text) {
  int depth = 0;
  do {
    const int change = text.starts_with("/*") ? 1 : text.starts_with("*/") ? -1 : 0;
    depth += change;
    text.remove_prefix(change == 0 ? 1 : 2);
  } while (depth > 0 && !text.empty());
}

}  // namespace

int read_sql_options(const sql::SqlQuery& query, const std::string& output, Json& definition) {
  std::string_view rest = query.text;
  std::set<std::string> seen;
  std::vector<std::string> description;
  int line = 1;
  for (const auto* counted_to = rest.begin();;) {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n\f"), rest.size()));
    line += static_cast<int>(std::count(std::exchange(counted_to, rest.begin()), rest.begin(), '\n'));
    if (rest.starts_with("/*")) {
      skip_block_comment(rest);
      continue;
    }
    if (!rest.starts_with("--")) break;
    auto comment = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(comment.size());
    comment = trim(comment.substr(std::min(comment.find_first_not_of('-'), comment.size())));
    if (const auto option = option_in(comment)) {
      at_place(query.place(line), [&] {
        if (!seen.insert(option->name).second) fail(Code::invalid, "'{}' is given twice", option->name);
        set(*option, output, definition);
      });
    } else {
      description.emplace_back(comment);
    }
  }
  definition["description"] = trim(join(description, "\n"));
  return line;
}

}  // namespace tablecast::run
