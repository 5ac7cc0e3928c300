// Works out which versions of its input tables a run reads, from each input's selector and how far the function has
// read before.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "catalog/versions.h"
#include "run/job.h"

namespace tablecast::run {

History history_of(catalog::Versions& versions, TableKey table, std::int64_t head, std::int64_t cursor = 0);

// The versions that `selector` picks in `view`, with nothing for each that is absent. An unknown id is `not_found`.
std::vector<std::optional<catalog::Version>> pick_versions(catalog::Versions& versions, TableView view,
                                                           const Selector& selector, std::int64_t cursor = 0);

struct SelectedInputs {
  std::vector<std::vector<std::optional<catalog::Version>>> versions;  // One list per input.
  catalog::Cursors cursors;                                            // As they will stand if the run succeeds.
  std::vector<std::string> warnings;
};

SelectedInputs select_inputs(catalog::Versions& versions, const Job& job, const catalog::Cursors& cursors);

}  // namespace tablecast::run
