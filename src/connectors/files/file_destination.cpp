// The destination that writes files to any storage.
//
// Files land exactly once by being staged first. The intent, recorded when all are whole and durable, is the point of
// no return: from then on the only way is forward, so settling a delivery means finishing it.
#include <algorithm>

#include "base/encoding.h"
#include "base/error.h"
#include "base/text.h"
#include "connect/destination.h"
#include "connectors/files/file_options.h"
#include "connectors/files/storage.h"
#include "formats/frame_writer.h"

namespace tablecast::connect {
namespace {

constexpr std::string_view token_start = "${";

std::string fill_tokens(const std::string& path, const RunFacts& facts) {
  const auto milliseconds = std::chrono::floor<std::chrono::milliseconds>(facts.triggered_on).time_since_epoch();
  auto compact_time = format_timestamp(facts.triggered_on);
  std::erase_if(compact_time, [](char c) { return c == '-' || c == ':' || c == '.'; });

  auto filled = replace_all(path, "${EXEC_PLAN_ID}", facts.plan.text);
  filled = replace_all(filled, "${TRX_ID}", facts.run.text);
  filled = replace_all(filled, "${EXEC_PLAN_TS}", std::to_string(milliseconds.count()));
  filled = replace_all(filled, "${TRIGGERED_ON}", compact_time);
  if (const auto start = filled.find(token_start); start != std::string::npos) {
    const auto end = std::min(filled.find('}', start), filled.size());
    fail(Code::invalid,
         "'{}' is not a token. A path may hold ${{EXEC_PLAN_ID}}, ${{TRX_ID}}, ${{EXEC_PLAN_TS}} and ${{TRIGGERED_ON}}",
         filled.substr(start, end - start + 1));
  }
  return filled;
}

// One file to a line: its path, a space and its ticket.
std::string to_notes(const std::vector<StagedFile>& files) {
  std::vector<std::string> lines;
  lines.reserve(files.size());
  for (const auto& file : files)
    lines.push_back(percent_encode(file.path, "/") + " " + percent_encode(file.ticket, "/"));
  return join(lines, "\n");
}

std::vector<StagedFile> parse_notes(const std::string& notes) {
  std::vector<StagedFile> files;
  for (const auto line : split(notes, "\n")) {
    const auto fields = split(line, " ");
    files.push_back({percent_decode(fields.at(0)), percent_decode(fields.at(1))});
  }
  return files;
}

// Writing a file again could give it twice to a reader that has taken it away.
void publish_all(const Storage& storage, const std::vector<StagedFile>& files) {
  std::vector<std::string> missing;
  for (const auto& file : files) {
    if (!storage.publish(file)) missing.push_back(storage.describe(file.path));
  }
  if (missing.empty()) return;
  fail(Code::diverged,
       "{} was either written and has since been removed or replaced, or its upload expired. Find out which, and go on "
       "with 'tablecast fn state --settle delivered' or '--settle lost'",
       join(missing, ", "));
}

class FileDestination final : public Destination {
 public:
  FileDestination(const JsonObject& options, OpenStorage open) : open_(open) {
    options.allow_only({"paths", "format", "format_cfg"});
    const auto chosen = chosen_format(options);
    const auto settings = format_settings(options);
    for (const auto& [format, given] : settings) at_place("format_cfg", [&] { write_options("", format, given); });
    for (const auto& path : checked_paths(options)) {
      if (has_wildcards(path)) fail(Code::invalid, "The path '{}' cannot hold a wildcard: it names one file", path);
      if (std::ranges::contains(targets_, path, &Target::path)) fail(Code::invalid, "'paths' holds '{}' twice", path);
      fill_tokens(path, {});
      const auto format = chosen ? *chosen : formats::format_of(path);
      const auto given = settings.contains(format) ? std::optional(settings.at(format)) : std::nullopt;
      targets_.push_back({path, write_options(path, format, given)});
    }
  }

  std::size_t slots() const override { return targets_.size(); }
  bool accumulates() const override {
    return std::ranges::any_of(targets_, [](const Target& target) { return target.path.contains(token_start); });
  }

  void deliver(const Session& session, const Delivery& delivery) const override {
    const auto storage = open_(session);
    std::vector<StagedFile> staged;
    std::vector<std::string> reports;
    try {
      for (std::size_t slot = 0; slot < targets_.size(); ++slot) {
        const auto& frame = delivery.slots[slot];
        if (!frame) continue;
        const auto path = fill_tokens(targets_[slot].path, delivery.facts);
        const auto write = [&](const Path& file) {
          at_place(path, [&] { write_frame(session, *frame, file, targets_[slot].options); });
        };
        staged.push_back(storage->stage(path, formatted("{}-{}", delivery.mark.history.text, slot), write));
        reports.push_back(formatted("Wrote {} to {}", counted(frame->rows, "row"), storage->describe(path)));
      }
      throw_if_stopped(session.stop);
      delivery.record_intent(to_notes(staged));
    } catch (...) {
      for (const auto& file : staged) storage->discard(file);
      throw;
    }

    publish_all(*storage, staged);
    for (const auto& report : reports) session.log(report);
  }

  bool settle(const Session& session, const DeliveryMark& /*mark*/, const std::string& notes) const override {
    publish_all(*open_(session), parse_notes(notes));
    return true;
  }

 private:
  struct Target {
    std::string path;
    formats::WriteOptions options;
  };

  OpenStorage open_;
  std::vector<Target> targets_;
};

}  // namespace

std::unique_ptr<Destination> make_file_destination(const JsonObject& options, OpenStorage open) {
  return std::make_unique<FileDestination>(options, open);
}

}  // namespace tablecast::connect
