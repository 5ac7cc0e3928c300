// XML as a stream of events, so that a document of any size takes little memory.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>

namespace tablecast {

// Valid during one call. All names, here and below, come without their namespace prefix.
class XmlAttributes {
 public:
  explicit XmlAttributes(const char** pairs) : pairs_(pairs) {}
  std::optional<std::string_view> find(std::string_view name) const;

 private:
  const char** pairs_;
};

// Both are optional, and may throw.
struct XmlEvents {
  std::function<void(std::string_view name, const XmlAttributes& attributes)> start;
  // `text` is what came since the last tag: the content of an element that has no children.
  std::function<void(std::string_view name, std::string_view text)> end;
};

// Throws `invalid` for malformed XML, and for a document type, whose entities could grow without bound.
class XmlParser {
 public:
  explicit XmlParser(XmlEvents events);
  ~XmlParser();

  // An empty piece ends the document.
  void feed(std::string_view piece);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tablecast
