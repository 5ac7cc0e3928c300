// A plan as a person sees it: a line for each run, redrawn in place on a terminal.
#pragma once

#include <cstddef>
#include <string>

#include "base/json.h"

namespace tablecast::cli {

class PlanView {
 public:
  // Replaces the last frame with one that fits the window. Does nothing unless there is a screen.
  void show_progress(const JsonObject& plan);
  // Replaces the last frame with every run, unclipped.
  void show_result(const JsonObject& plan);

 private:
  std::string erase_frame();

  std::size_t frame_lines_ = 0;
};

// A run's error, after the user's own traceback if there is one.
std::string failure_of(const JsonObject& run);

}  // namespace tablecast::cli
