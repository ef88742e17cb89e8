#include "engine/engine.h"

#include <format>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "engine/duckdb/binder.h"
#include "engine/duckdb/copy.h"
#include "engine/duckdb/printer.h"
#include "engine/duckdb/session.h"

namespace headrace {
namespace duckdb {
namespace {

// s / n as a 64-bit mantissa would have it, for `print_average`; `plain` where the integers would overflow.
constexpr const char* kQuotientMacro = R"(
CREATE MACRO memory.main._headrace_quotient(s, n, plain) AS
CASE WHEN s = 0 OR abs(s) >= 9223372036854775807 OR n >= 4611686018427387904 THEN plain ELSE
  sign(s) * CAST((abs(s) * (1::HUGEINT << (63 - floor(log2(abs(plain))))::INTEGER) + n // 2) // n AS DOUBLE)
    / pow(2, 63 - floor(log2(abs(plain)))) END)";

class DuckEngine final : public Engine {
 public:
  explicit DuckEngine(const EngineOptions& options) : spill_folder_(options.spill_folder) {
    Connection setup(instance_);
    const auto set = [&](const char* name, const std::string& value) {
      setup.execute(std::format("SET GLOBAL {} = {}", name, quote_text(value)));
    };
    set("autoinstall_known_extensions", "false");
    set("autoload_known_extensions", "false");
    set("TimeZone", "UTC");
    set("Calendar", "gregorian");
    set("memory_limit", std::format("{}B", options.memory_bytes));
    set("temp_directory", options.spill_folder.string());
    set("arrow_lossless_conversion", "true");
    set("preserve_insertion_order", "false");
    // The first filters a join's input below its LIMIT, which gives wrong rows. The others are new in
    // DuckDB 1.5, and no statement of ours gains from them.
    set("disabled_optimizers", "join_filter_pushdown,common_subplan,window_self_join,join_elimination");
    set("checkpoint_threshold", "256MB");
    // Trying it on every column slows each write, and bit-packing makes files nearly as small. Dictionaries
    // cost more than that, but without them a query that groups by text takes five times as long.
    set("disabled_compression_methods", "rle");
    // Rows that a writer still buffers at its end are compressed by one thread.
    set("write_buffer_row_group_count", "1");
    attach(setup, options);
    setup.execute(kQuotientMacro);
    if (!options.read_only) {
      setup.execute(std::format("USE {}", kWarehouseCatalog));
      setup.execute(std::format("CREATE SCHEMA IF NOT EXISTS {}", kInternalSchema));
      define_as_of(setup);
    }
    // Models and queries are users' text, and have no business with files.
    set("enable_external_access", "false");
    set("lock_configuration", "true");
  }

  std::unique_ptr<Session> connect() override { return make_session(instance_, scratch_); }
  std::unique_ptr<Binder> binder() override { return make_binder(instance_); }

  void sweep() override {
    Connection connection(instance_);
    drop_garbage(connection, scratch_);
  }

  void checkpoint() override {
    try {
      Connection(instance_).execute(std::format("CHECKPOINT {}", kWarehouseCatalog));
    } catch (const Error& error) {
      if (!error.problem().cause.starts_with("TransactionContext")) throw;
      log::debug("no checkpoint now: {}", error.problem().cause);
    }
  }

  std::filesystem::path copy(const std::stop_token& stop) override {
    return copy_warehouse(instance_, spill_folder_, stop);
  }

 private:
  static void attach(Connection& connection, const EngineOptions& options) {
    const std::string path = options.file ? options.file->string() : ":memory:";
    std::error_code unknown;
    const bool is_new = options.file && !std::filesystem::exists(path, unknown) && !unknown;
    try {
      connection.execute(std::format("ATTACH {} AS {} (TYPE duckdb{})", quote_text(path), kWarehouseCatalog,
                                     options.read_only ? ", READ_ONLY" : ""));
    } catch (const WriteFailure&) {
      // DuckDB would refuse its own half-written file.
      if (is_new) std::filesystem::remove(std::filesystem::weakly_canonical(path, unknown), unknown);
      throw;
    } catch (const Error& error) {
      const std::string& cause = error.problem().cause;
      if (cause.contains("Could not set lock")) {
        throw Error({.what = "cannot open the warehouse " + path,
                     .cause = "another process has it open",
                     .fix = "close the other program, or read through `headrace query`",
                     .retry = Retry::kLater});
      }
      throw Error({.what = "cannot open the warehouse " + path,
                   .cause = cause,
                   .fix = "check `url` under [warehouse]; if the file is damaged, use `headrace restore`"});
    }
  }

  std::filesystem::path spill_folder_;
  Instance instance_;
  ScratchNames scratch_{kScratchCatalog};
};

}  // namespace
}  // namespace duckdb

std::unique_ptr<Engine> open_engine(const EngineOptions& options) {
  return std::make_unique<duckdb::DuckEngine>(options);
}

}  // namespace headrace
