#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <format>
#include <system_error>

#include "base/text.h"
#include "capture/source.h"
#include "cli/command.h"
#include "cli/output/console.h"
#include "cli/output/text.h"
#include "project/files.h"
#include "project/values.h"

namespace headrace::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPasswordAdvice =
    "The password is not stored here. Put it in ~/.pgpass, or set PGPASSWORD.";

// The database's name, made into one that needs no quotes in TOML.
std::string name_for(const std::string& database) {
  std::string name = absl::AsciiStrToLower(database);
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  const bool fits = !fault_in_source_name(name, kDefaultWarehouse) && absl::ascii_isalpha(name.front());
  return fits ? name : "source";
}

// SOURCE.TABLE is "TABLE" in the settings, and SOURCE_SCHEMA.TABLE is "SCHEMA.TABLE".
std::string name_in_settings(const RelationName& table, const std::string& source) {
  return table.schema == source ? table.name : table.schema.substr(source.size() + 1) + "." + table.name;
}

std::string comment(std::string_view text) {
  return joined(absl::StrSplit(text, '\n'), "",
                [](std::string_view line) { return "# " + harmless(line) + "\n"; });
}

std::string settings_text(const std::string& source, const SourceAddress& address,
                          const Inspection& inspection) {
  std::string text =
      std::format("[warehouse]\nurl = {}\n\n[sources.{}]\n", toml_string(kDefaultWarehouse), source);
  if (address.had_password) text += comment(kPasswordAdvice);
  text += std::format("url = {}\n", toml_string(address.url_without_password));
  if (!inspection.tables.empty()) {
    text += "tables = [\n";
    for (const Table& table : inspection.tables) {
      text += std::format("  {},\n", toml_string(name_in_settings(table.name, source)));
    }
    text += "]\n";
  }
  for (const auto& [table, problem] : inspection.refused) text += "\n" + comment(problem.text());
  for (const Problem& warning : inspection.warnings) text += "\n" + comment(warning.text());
  return text;
}

std::string starter_model(const Table& table) {
  return std::format(
      "-- A model is one SELECT over staged tables or other models, and is named after its file.\n"
      "SELECT\n{}\nFROM {}.{}\n",
      joined(table.columns, ",\n", [](const Column& column) { return "  " + quote_name(column.name); }),
      quote_name(table.name.schema), quote_name(table.name.name));
}

void write(const fs::path& folder, const fs::path& file, std::string_view text, Output& output) {
  const fs::path path = (folder / file).lexically_normal();
  std::error_code failure;
  fs::create_directories((folder / file).parent_path(), failure);
  if (failure) throw Error({.what = "cannot write " + path.string(), .cause = failure.message()});
  output.message(
      std::format("{} {}\n", write_new_file(path, text) ? "Wrote" : "Kept the existing", path.string()));
}

int start(const Invocation& invocation, Output& output) {
  const std::string& url = invocation.arguments.at(0);
  SourceSettings settings = source_at(url, invocation.folder);
  if (std::error_code ignored; fs::exists(invocation.folder / kProjectFile, ignored)) {
    throw Error({.what = "cannot start a project",
                 .cause = (invocation.folder / kProjectFile).lexically_normal().string() + " exists already",
                 .fix = "edit that file, or name another folder with -C"});
  }
  const SourceAddress address =
      settings.capture == Capture::kLog
          ? source_address(url)
          : SourceAddress{.database = fs::path(url.substr(url.rfind(':') + 1)).stem(),
                          .url_without_password = url};
  const std::string source = settings.name = name_for(address.database);
  const Inspection inspection =
      open_source(settings, {.identity = "init", .state_folder = invocation.folder / kStateFolder})
          ->inspect();
  write(invocation.folder, kProjectFile, settings_text(source, address, inspection), output);
  if (!inspection.tables.empty()) {
    write(invocation.folder, "models/example.sql", starter_model(inspection.tables.front()), output);
  }
  write(invocation.folder, ".gitignore", std::format("{}/\n{}*\n", kStateFolder, kDefaultWarehouse), output);

  // Their fixes may name the project's own objects on the source, so those are left to `check`.
  for (const Problem& problem : inspection.problems)
    show_warning(output, {.what = problem.what, .cause = problem.cause});
  if (address.had_password) output.message(std::format("{}\n", kPasswordAdvice));
  output.message(std::format("Found {} table(s) to follow. Next: `headrace check`, then `headrace run`.\n",
                             inspection.tables.size()));
  return kSuccess;
}

}  // namespace

Command init_command() {
  return {
      .name = "init",
      .summary = "Write a starter project from a database's catalog",
      .examples = {"headrace init postgresql://cdc@db.example/shop",
                   "PGPASSWORD=... headrace -C shop init postgresql://cdc@db.example/shop"},
      .arity = Arity::kOne,
      .argument =
          {.name = "URL",
           .help =
               "The source, as postgresql://USER@HOST/DATABASE, sqlite:FILE, file:FOLDER or debezium:..."},
      .start = start};
}

}  // namespace headrace::cli
