#include "api/graphql/execution.h"

#include <variant>

#include "base/limits.h"
#include "base/log.h"

namespace tablecast::api::graphql {
namespace {

constexpr std::size_t result_bytes = 2 * limits::page_bytes;  // LIMIT

// Writes the reply as it goes. Where a null must replace what has been written, that text is cut off again.
class Execution {
 public:
  Execution(const TypeSystem& system, const Prepared& prepared, const dataset::OpenDataset& dataset)
      : system_(system), prepared_(prepared), dataset_(dataset) {}

  std::string run(const std::function<bool()>& is_abandoned) {
    const bool is_query = prepared_.root == system_.root("query");
    data_ = "{";
    for (const auto& step : prepared_.steps) {
      const bool is_first = &step == &prepared_.steps.front();
      if (is_query && !is_first && is_abandoned()) fail(Code::canceled, "The client has gone");
      path_ = {step.selections.front()->key};
      write_key(step, is_first);
      const auto start = data_.size();
      try {
        write_root(step);
      } catch (const Error& overflow) {
        if (is_query) throw;
        path_.resize(1);
        report(step, overflow.at("The change was made, but its result is left out"));
        write_null(start);
      }
    }
    data_ += '}';
    return (errors_.empty() ? "{" : R"({"errors":[)" + errors_ + "],") + R"("data":)" + data_ + "}";
  }

 private:
  // No root field is required, but for two that cannot fail.
  void write_root(const Step& step) {
    const Selection& selection = *step.selections.front();
    if (selection.name == type_name_field) return write_type_name(*prepared_.root);
    Json value;
    try {
      Json arguments = coerce_arguments(system_, selection.arguments, step.field->arguments, selection.name,
                                        selection.place, prepared_.lookup());
      value = step.field->resolve(dataset_, arguments);
    } catch (const std::exception&) {
      const Error error = current_error();
      if (error.code() == Code::internal) log_error(formatted("GraphQL {}: {}", selection.name, error.what()));
      report(step, error);
    }
    write(step, {step.field->type}, value);
  }

  // False if it wrote a null that the type forbids, so that the parent must be null instead.
  bool write(const Step& step, TypeRef type, const Json& value) {
    const auto start = data_.size();
    if (value.is_null()) {
      if (type.is_required()) report(step, {Code::invalid, formatted("'{}' is required, but null", step.field->name)});
    } else if (write_present(step, type, value)) {
      check_size();
      return true;
    }
    write_null(start);
    return !type.is_required();
  }

  bool write_present(const Step& step, TypeRef type, const Json& value) {
    if (type.is_list()) return write_list(step, type.item(), value);
    if (step.type->name == "__Type") {
      return write_object(step, *system_.descriptions.at(value.get_ref<const std::string&>()));
    }
    if (step.type->kind == Type::Kind::object) return write_object(step, value);
    if (is_result_of(*step.type, value)) {
      data_ += to_text(value);
      return true;
    }
    report(step, {Code::invalid, formatted("'{}' holds a value that is no {}", step.field->name, step.type->name)});
    return false;
  }

  bool write_list(const Step& step, TypeRef item, const Json& list) {
    data_ += '[';
    for (std::size_t i = 0; i < list.size(); ++i) {
      if (i > 0) data_ += ',';
      path_.emplace_back(i);
      const bool is_kept = write(step, item, list[i]);
      path_.pop_back();
      if (!is_kept) return false;
    }
    data_ += ']';
    return true;
  }

  bool write_object(const Step& parent, const Json& object) {
    static const Json absent;
    data_ += '{';
    for (const auto& step : parent.steps) {
      write_key(step, &step == &parent.steps.front());
      const Field& field = *step.field;
      if (field.name == type_name_field) {
        write_type_name(*parent.type);
        continue;
      }
      const auto member = object.find(field.member.empty() ? field.name : field.member);
      path_.emplace_back(step.selections.front()->key);
      const bool is_kept = write(step, {field.type}, member == object.end() ? absent : *member);
      path_.pop_back();
      if (!is_kept) return false;
    }
    data_ += '}';
    return true;
  }

  // GraphQL's names need no escaping.
  void write_key(const Step& step, bool is_first) {
    data_.append(is_first ? "\"" : ",\"").append(step.selections.front()->key).append("\":");
  }
  void write_type_name(const Type& type) { data_.append("\"").append(type.name).append("\""); }

  void write_null(std::size_t start) {
    discarded_ += data_.size() - start;
    data_.resize(start);
    data_ += "null";
  }

  void check_size() const {
    if (data_.size() + errors_.size() + discarded_ <= result_bytes) return;
    fail(Code::too_large, "A GraphQL reply may hold {} MiB", result_bytes / limits::mebibyte);
  }

  void report(const Step& step, const Error& error) {
    Json json = fault_json({error, {step.selections.front()->place}});
    for (const auto& part : path_) std::visit([&](auto value) { json["path"].push_back(value); }, part);
    errors_.append(errors_.empty() ? "" : ",").append(to_text(json));
  }

  const TypeSystem& system_;
  const Prepared& prepared_;
  const dataset::OpenDataset& dataset_;
  std::vector<std::variant<std::string_view, std::size_t>> path_;
  std::string data_;
  std::string errors_;
  std::size_t discarded_ = 0;
};

}  // namespace

std::string execute(const TypeSystem& system, const Prepared& prepared, const dataset::OpenDataset& dataset,
                    const std::function<bool()>& is_abandoned) {
  return Execution(system, prepared, dataset).run(is_abandoned);
}

Json fault_json(const Fault& fault) {
  Json json = Json::object();
  json["message"] = fault.what();
  for (const auto& [line, column] : fault.places()) json["locations"].push_back({{"line", line}, {"column", column}});
  json["extensions"]["code"] = to_string(fault.code());
  return json;
}

}  // namespace tablecast::api::graphql
