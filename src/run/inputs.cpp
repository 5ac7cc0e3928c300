#include "run/inputs.h"

#include <algorithm>

#include "base/error.h"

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
    // A person may have moved the cursor past what this run's plan can see.
    selected.cursors[view.table] = std::max(cursor, versions.head(view.table, view.position));
  }
  return selected;
}

}  // namespace tablecast::run
