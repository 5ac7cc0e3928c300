#include "base/xml.h"

#include <exception>
#include <string>

#include <expat.h>

#include "base/error.h"
#include "base/limits.h"

namespace tablecast {
namespace {

std::string_view local_name(std::string_view name) { return name.substr(name.find(':') + 1); }

}  // namespace

std::optional<std::string_view> XmlAttributes::find(std::string_view name) const {
  for (const char** pair = pairs_; *pair != nullptr; pair += 2) {
    if (local_name(pair[0]) == name) return pair[1];
  }
  return std::nullopt;
}

struct XmlParser::State {
  // An exception must not pass through the parser, which is C.
  template <typename Work>
  static void handle(void* pointer, const Work& work) {
    auto& state = *static_cast<State*>(pointer);
    try {
      if (!state.failure) work(state);
    } catch (...) {
      state.failure = std::current_exception();
      XML_StopParser(state.parser.get(), XML_FALSE);
    }
  }

  void pass_tag() {
    text.clear();
    bytes_since_tag = 0;
  }

  XmlEvents events;
  std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser{XML_ParserCreate(nullptr), XML_ParserFree};
  std::string text;
  std::size_t bytes_since_tag = 0;
  int depth = 0;
  std::exception_ptr failure;
};

XmlParser::XmlParser(XmlEvents events) : state_(std::make_unique<State>(std::move(events))) {
  XML_Parser parser = state_->parser.get();
  if (parser == nullptr) throw std::bad_alloc();
  XML_SetUserData(parser, state_.get());
  XML_SetStartElementHandler(parser, [](void* pointer, const char* name, const char** attributes) {
    State::handle(pointer, [&](State& state) {
      if (++state.depth > limits::xml_depth)
        fail(Code::too_large, "XML is nested over {} levels deep", limits::xml_depth);
      if (state.events.start) state.events.start(local_name(name), XmlAttributes(attributes));
      state.pass_tag();
    });
  });
  XML_SetEndElementHandler(parser, [](void* pointer, const char* name) {
    State::handle(pointer, [&](State& state) {
      --state.depth;
      if (state.events.end) state.events.end(local_name(name), state.text);
      state.pass_tag();
    });
  });
  XML_SetCharacterDataHandler(parser, [](void* pointer, const char* text, int size) {
    State::handle(pointer, [&](State& state) { state.text.append(text, size); });
  });
  XML_SetStartDoctypeDeclHandler(parser, [](void* pointer, const char*, const char*, const char*, int) {
    State::handle(pointer, [](State&) { fail(Code::invalid, "XML with a document type is not supported"); });
  });
}

XmlParser::~XmlParser() = default;

void XmlParser::feed(std::string_view piece) {
  XML_Parser parser = state_->parser.get();
  if (state_->bytes_since_tag > limits::xml_text_bytes) {
    fail(Code::too_large, "An XML value is over the limit of {} MiB", limits::xml_text_bytes / limits::mebibyte);
  }
  state_->bytes_since_tag += piece.size();
  if (XML_Parse(parser, piece.data(), static_cast<int>(piece.size()), piece.empty() ? 1 : 0) == XML_STATUS_OK) return;
  if (state_->failure) std::rethrow_exception(state_->failure);
  fail(Code::invalid, "Malformed XML: {}", XML_ErrorString(XML_GetErrorCode(parser)));
}

}  // namespace tablecast
