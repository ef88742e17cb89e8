#include "cli/command.h"

#include <algorithm>

namespace headrace::cli {

const std::vector<Command>& commands() {
  static const std::vector<Command> all{
      init_command(),   check_command(),   run_command(),     query_command(),  wait_command(),
      status_command(), verify_command(),  explain_command(), resync_command(), detach_command(),
      backup_command(), restore_command(), erase_command()};
  return all;
}

const Command& command_named(const std::string& name) {
  const auto found = std::ranges::find(commands(), name, &Command::name);
  if (found == commands().end()) throw UsageError({.what = "there is no command " + name});
  return *found;
}

Parameter format_option() {
  return {.name = "--format",
          .help = "How to print the result (default: table)",
          .value = "FORMAT",
          .choices = {"table", "csv", "json"}};
}

Format Invocation::format() const {
  const auto given = options.find("--format");
  if (given == options.end() || given->second == "table") return Format::kTable;
  return given->second == "csv" ? Format::kCsv : Format::kJson;
}

}  // namespace headrace::cli
