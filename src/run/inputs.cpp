#include "run/inputs.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace tablecast::run {

History history_of(catalog::Versions& versions, TableKey table, std::int64_t head, std::int64_t cursor) {
  return {head, cursor, [&versions, table](const VersionId& id) {
            const auto version = versions.find(table, id);
            if (!version) fail(Code::not_found, "The table has no version {}", id.text);
            return version->number;
          }};
}

std::vector<std::optional<catalog::Version>> pick_versions(catalog::Versions& versions, TableView view,
                                                           const Selector& selector, std::int64_t cursor) {
  const History history = history_of(versions, view.table, versions.head(view.table, view.position), cursor);
  std::vector<std::optional<catalog::Version>> picked;
  for (const auto number : select_versions(selector, history)) {
    auto version = number ? versions.find(view.table, *number) : std::nullopt;
    // A new reader's NEW is all the versions that gc has left.
    if (version || selector.form != Selector::Form::unseen) picked.push_back(std::move(version));
  }
  return picked;
}

SelectedInputs select_inputs(catalog::Versions& versions, const Job& job, const catalog::Cursors& cursors) {
  SelectedInputs selected;
  for (std::size_t i = 0; i < job.inputs.size(); ++i) {
    const TableView view = job.inputs[i];
    const auto cursor = cursors.contains(view.table) ? cursors.at(view.table) : 0;
    selected.versions.push_back(at_place(formatted("Input '{}'", job.definition->written_inputs[i]), [&] {
      return pick_versions(versions, view, job.definition->inputs[i].selector, cursor);
    }));
    const auto head = versions.head(view.table, view.position);
    // gc spares what a cursor needs, but this input may have had none then.
    const auto& [table, selector] = job.definition->inputs[i];
    const auto removed = head - cursor - std::ssize(selected.versions.back());
    if (selector.form == Selector::Form::unseen && removed > 0) {
      selected.warnings.push_back(
          formatted("'{}@NEW' lacks {} that gc has removed", table.text(), counted(removed, "version")));
    }
    if (selector.form == Selector::Form::changes && cursor > 0 && !versions.find(view.table, cursor)) {
      fail(Code::invalid,
           "Input '{0}@CHANGES': gc has removed the version that this function last saw. To get every row as an "
           "insert, run: tablecast fn state {1}/{2} --cursor {0}@NONE",
           table.text(), job.facts.collection, job.facts.function);
    }
    // A person may have moved the cursor past what this run's plan can see.
    selected.cursors[view.table] = std::max(cursor, head);
  }
  return selected;
}

}  // namespace tablecast::run
