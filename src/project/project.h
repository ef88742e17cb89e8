#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace headrace {

struct WarehouseSettings {
  std::filesystem::path file;  // Absolute.
  std::size_t memory_bytes = 0;
  std::chrono::seconds keep = std::chrono::hours(24);
};

// How a source's changes are found. The first three are for PostgreSQL.
enum class Capture : std::uint8_t { kLog, kStandby, kSnapshot, kSqlite, kFiles, kDebeziumFile, kKafka };

// How text files spell their values, where the files themselves may leave it open.
struct TextSettings {
  std::string encoding = "utf-8";
  std::optional<bool> decimal_comma;
  std::optional<bool> day_first;
};

struct SourceSettings {
  std::string name;
  std::string url;  // May hold a password.
  // "table" or "schema.table"; `*` matches any text. Unset: every table that is safe to follow.
  std::optional<std::vector<std::string>> tables;
  std::vector<std::string> exclude_tables;
  std::vector<std::string> exclude_columns;  // "table.column" or "schema.table.column", with `*`.
  std::map<std::string, std::string> types;  // From such a column name to the type to stage it as.
  std::string place;                         // "headrace.toml:LINE"

  Capture capture = Capture::kLog;
  std::filesystem::path path;         // Of a file or folder that the URL names. Absolute.
  std::chrono::milliseconds every{};  // The pause between two looks at a source that is polled.
  bool stage = true;  // Otherwise a standby evaluates the models, and only their results are pulled.
  std::chrono::seconds freshness = std::chrono::seconds(10);  // How far a standby's replay may lag.
  std::chrono::seconds full_every =
      std::chrono::hours(1);  // Between full comparisons of a table with a marker.
  std::chrono::milliseconds settle =
      std::chrono::seconds(2);  // How long a dropped file must have been left alone.
  // These go by table, and name columns.
  std::map<std::string, std::vector<std::string>> keys;
  std::map<std::string, std::string> marker;
  std::map<std::string, std::string> operation;
  std::map<std::string, std::string> time;
  TextSettings text;
  std::map<std::string, std::string> kafka;  // librdkafka's own settings. May hold a password.
};

enum class Refresh : std::uint8_t { kAuto, kIncremental, kRecompute };

struct ModelSettings {
  std::string name;
  std::string file;  // "models/NAME.sql"
  std::string sql;   // The file's text, with lines where the file has them.
  std::vector<std::string> key;
  bool history = false;
  std::vector<std::string> overwrite;
  Refresh refresh = Refresh::kAuto;
  // How often a model that reads the clock or draws random numbers is recomputed.
  std::chrono::seconds every = std::chrono::minutes(1);
  std::string place;  // "headrace.toml:LINE", or the file if the model has no section.
};

inline constexpr std::string_view kProjectFile = "headrace.toml";
inline constexpr std::string_view kDefaultWarehouse = "warehouse.duckdb";
inline constexpr std::string_view kStateFolder = ".headrace";
inline constexpr std::string_view kOwnPrefix = "_headrace";  // No source or model has a name that starts so.

struct Project {
  std::filesystem::path folder;  // Absolute.
  WarehouseSettings warehouse;
  std::vector<SourceSettings> sources;
  std::vector<ModelSettings> models;  // By name.

  // Where the project's lock, socket, identity and spill files live.
  [[nodiscard]] std::filesystem::path state_folder() const { return folder / kStateFolder; }
};

enum class Purpose : std::uint8_t {
  kAny,
  kWarehouseOnly,  // No source will be reached, so the variables in a source's URL are left unread.
};

// Reads headrace.toml and models/. Adds every problem that it finds to `problems`; the project is fit
// for use only if there is none.
[[nodiscard]] Project read_project(const std::filesystem::path& folder, std::vector<Problem>& problems,
                                   Purpose purpose = Purpose::kAny);

// Why a source cannot have this name; nothing if it can.
[[nodiscard]] std::optional<std::string> fault_in_source_name(std::string_view name,
                                                              const std::filesystem::path& warehouse);

// A source with every default. Throws if none can be followed at this URL.
[[nodiscard]] SourceSettings source_at(const std::string& url, const std::filesystem::path& folder);

// Creates the state folder if need be, and leaves it open to its owner alone.
void prepare_state_folder(const Project& project);

// Twelve hexadecimal digits that tell this project's objects on a source from any other's. They follow
// from a random number in the state folder, made on first use, and from the warehouse's path.
[[nodiscard]] std::string project_identity(const Project& project);

}  // namespace headrace
