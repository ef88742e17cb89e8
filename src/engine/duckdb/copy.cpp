#include "engine/duckdb/copy.h"

#include <atomic>
#include <format>

#include "base/failpoint.h"
#include "base/log.h"
#include "base/text.h"
#include "engine/duckdb/printer.h"
#include "engine/engine.h"

namespace headrace::duckdb {
namespace {

namespace fs = std::filesystem;

void write_copy(Instance& instance, const std::string& name, const fs::path& file,
                const std::stop_token& stop) {
  Connection connection(instance);
  const std::stop_callback cancel(stop, [&] { connection.interrupt(); });
  connection.execute(std::format("ATTACH {} AS {} (TYPE duckdb)", quote_text(file.string()), name));
  // The definitions and the rows are copied by separate statements, which must see one commit.
  connection.execute("BEGIN");
  connection.execute(std::format("COPY FROM DATABASE {} TO {}", kWarehouseCatalog, name));
  failpoint("writing a copy");
  connection.execute("COMMIT");
  // Detaching checkpoints too, but keeps quiet if that fails.
  connection.execute("CHECKPOINT " + name);
  connection.execute("DETACH " + name);
}

void discard_copy(Instance& instance, const std::string& name, const fs::path& file) {
  try {
    Connection(instance).execute("DETACH DATABASE IF EXISTS " + name);
  } catch (const Error& error) {
    log::debug("detaching an unfinished copy: {}", error.what());
  }
  std::error_code ignored;
  fs::remove(file, ignored);
  for (const char* suffix : kLogSuffixes) fs::remove(file.string() + suffix, ignored);
}

}  // namespace

fs::path copy_warehouse(Instance& instance, const fs::path& spill_folder, const std::stop_token& stop) {
  static std::atomic<int> copies;
  const std::string name = std::format("_headrace_copy_{}", ++copies);
  fs::path file = spill_folder / name;
  std::error_code shows_in_attach;
  fs::create_directories(spill_folder, shows_in_attach);
  try {
    write_copy(instance, name, file, stop);
  } catch (const Error& error) {
    discard_copy(instance, name, file);
    throw Error(
        {.what = "cannot copy the warehouse",
         .cause = error.problem().cause,
         .fix = std::format("make sure that {} has room for a copy", spill_folder.parent_path().string())});
  }
  return file;
}

}  // namespace headrace::duckdb
