// Parsed once, for every source file and for clang-tidy. A file still includes what it uses.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <expected>
#include <filesystem>
#include <format>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <ranges>
#include <set>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include <nlohmann/json.hpp>

// Never called. The templates that it uses are instantiated here, and not again in each file.
inline std::string instantiate_common_templates(const std::string& text) {
  using Json = nlohmann::ordered_json;
  Json json{{"text", text}, {"view", std::string_view(text)}, {"count", std::int64_t{}}, {"flag", true}};
  json["list"] = std::vector<std::string>{text};
  json[text].push_back(json.at("text").get<std::string>());
  for (const auto& item : json.items()) json.erase(item.key());
  std::map<std::string, std::string> map{{text, text}};
  std::set<std::string> set{text};
  return json.contains(text) && json == Json::array() ? json.dump() : map[text];
}
