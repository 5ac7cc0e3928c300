#include <memory>

#include "dataset/bulk/file_objects.h"
#include "formats/json/json_records.h"

namespace tablecast::dataset::bulk {
namespace {

namespace sql = connect::sql;
using connect::JsonNode;
using connect::RowError;

class JsonObjects {
 public:
  JsonObjects(connect::InputFile file, GivenObject& object)
      : file_(std::move(file)), object_(object), records_(file_.path) {}

  bool next() {
    try {
      if (unread_.empty()) unread_ = records_.next();
      if (unread_.empty()) return false;
      read_record(unread_.front());
      unread_ = unread_.subspan(1);
      return true;
    } catch (const RowError& error) {
      throw error.at_line_of(file_);
    }
  }

 private:
  void read_record(const JsonNode& record) {
    try {
      object_.clear();
      const auto& fields = object_.fields();
      std::size_t likeliest = 0;  // Keys mostly come in the schema's order.
      for (const auto& member : record.children) {
        const bool is_next = likeliest < fields.size() && fields[likeliest].name == member.key;
        const auto field = is_next ? likeliest : object_.position_of(member.key);
        if (!field) continue;
        read_member(*field, member);
        likeliest = *field + 1;
      }
      object_.check();
    } catch (const Error& error) {
      throw RowError(record.offset, error.what(), error.code());
    }
  }

  // Numbers are read from their text, so that a decimal keeps every digit.
  void read_member(std::size_t field, const JsonNode& node) {
    using enum PropertyKind;
    const auto kind = object_.fields()[field].kind;
    if (node.kind == JsonNode::Kind::null) return object_.set(field, sql::Null());
    if (node.kind == JsonNode::Kind::string && kind != integer && kind != number && kind != boolean && kind != json) {
      return object_.set(field, sql::Text{node.text});
    }
    if (node.kind == JsonNode::Kind::literal) {
      if (kind == integer || kind == number || kind == decimal) return object_.set_number(field, node.text);
      if (kind == boolean && (node.text == "true" || node.text == "false"))
        return object_.set(field, node.text == "true");
    }
    auto& text = object_.arena().new_text();
    append_json_text(text, node);
    if (kind != json)
      object_.refuse(field, text, formatted("is not of the type {}", type_text(object_.fields()[field])));
    object_.set(field, sql::Text{text});
  }

  connect::InputFile file_;
  GivenObject& object_;
  connect::JsonRecords records_;
  std::span<const JsonNode> unread_;
};

}  // namespace

NextObject json_objects(const connect::InputFile& file, GivenObject& object) {
  return [rows = std::make_shared<JsonObjects>(file, object)] { return rows->next(); };
}

}  // namespace tablecast::dataset::bulk
