// A Value as exact text: for files, for loading into databases, and for error messages.
#pragma once

#include <string>

#include "value/value.h"

namespace tablecast {

// The same exact text as store::append_text gives for a cell of a batch.
void append_text(std::string& out, const Value& value);
void append_json(std::string& out, const Value& value);

// Text as a field of the tab-separated form that both COPY and LOAD DATA read.
void append_tab_escaped(std::string& out, std::string_view text);

// For an error message: short, on one line, and with text in quotes.
std::string shown(const Value& value);

}  // namespace tablecast
