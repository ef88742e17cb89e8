#include <absl/cleanup/cleanup.h>
#include <unistd.h>

#include <format>

#include "cli/dispatch.h"
#include "cli/output/text.h"
#include "project/file_moves.h"

namespace headrace::cli {
namespace {

namespace fs = std::filesystem;

void require_free_name(const fs::path& file) {
  const auto refuse = [&](const char* cause, const char* fix) {
    throw Error({.what = "cannot back up to " + file.string(), .cause = cause, .fix = fix});
  };
  std::error_code absent;
  if (fs::exists(fs::symlink_status(file, absent))) refuse("it exists already", "name a new file");
  if (!fs::is_directory(file.parent_path(), absent)) refuse("its folder does not exist", "create the folder");
}

// The host only writes a draft, so that it can be asked again whenever it fails to answer.
int start(const Invocation& given, Output& output) {
  const fs::path file = fs::current_path() / given.arguments.at(0);
  require_free_name(file);
  const fs::path draft = std::format("{}.{}.partial", file.string(), getpid());
  const absl::Cleanup discard_draft = [&] { unlink(draft.c_str()); };
  Invocation invocation = given;
  invocation.arguments[0] = draft.string();
  if (const int status = perform_reading(invocation, output, Purpose::kWarehouseOnly); status != kSuccess)
    return status;
  rename_to_new(draft, file);
  output.result(std::format("wrote {}\n", harmless(file.string())));
  return kSuccess;
}

int perform(Installation& installation, const Invocation& invocation, Output& /*output*/,
            const std::stop_token& stop) {
  installation.back_up(invocation.arguments.at(0), stop);
  return kSuccess;
}

}  // namespace

Command backup_command() {
  return {.name = "backup",
          .summary = "Write the warehouse and its positions to a new DuckDB file",
          .examples = {"headrace backup /backups/monday.duckdb"},
          .arity = Arity::kOne,
          .argument = {.name = "FILE", .help = "The file to create"},
          .start = start,
          .perform = perform};
}

}  // namespace headrace::cli
