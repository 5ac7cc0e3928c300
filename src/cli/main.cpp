#include <clocale>

#include "base/error.h"
#include "cli/commands/all.h"
#include "cli/commands/invocation.h"
#include "cli/exit.h"
#include "cli/output/terminal.h"

namespace tablecast::cli {
namespace {

int run(std::vector<std::string> words) try {
  const auto commands = all_commands();
  if (!words.empty() && words.front() == "__complete") {
    print(completions(commands, std::span(words).subspan(1)));
    return 0;
  }
  auto parsed = parse_command_line(commands, std::move(words));
  if (auto* call = std::get_if<Call>(&parsed)) {
    Invocation invocation(std::move(call->arguments));
    call->action->run(invocation);
  } else {
    print(std::get<std::string>(parsed));
  }
  return 0;
} catch (const ExitError& error) {
  print_error(error.what());
  return error.exit_code();
} catch (const std::exception&) {
  const Error error = current_error();
  print_error(error.what());
  return exit_code(error.code());
}

}  // namespace
}  // namespace tablecast::cli

int main(int argc, char** argv) {
  std::setlocale(LC_CTYPE, "C.UTF-8");  // For the widths of characters. Output is UTF-8 in any locale.
  return tablecast::cli::run({argv + 1, argv + argc});
}
