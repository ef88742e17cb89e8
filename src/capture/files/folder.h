#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <vector>

#include "capture/source.h"

namespace headrace::files {

// One file in FOLDER/TABLE/, or FOLDER/TABLE.csv, FOLDER/TABLE_2027-01-05.csv and their like.
struct Drop {
  enum class Format : std::uint8_t { kCsv, kParquet, kJson, kSpreadsheet };

  std::filesystem::path path;
  std::string name;  // From the source's folder.
  Format format = Format::kCsv;
  Micros time = 0;
  bool time_in_name = false;
  std::int64_t size = 0;
  Micros modified = 0;
  bool confirmed = false;  // A file NAME.confirmed has been put beside it since it was written.
  bool ready = false;      // Neither it nor an earlier one is still being written.

  bool operator==(const Drop&) const = default;
};

// Each table's drops in the order of their times.
using Folder = std::map<std::string, std::vector<Drop>>;

// If `patient`, first lets the files settle that were closed a moment ago.
[[nodiscard]] Folder list_drops(const SourceSettings& source, bool patient, const std::stop_token& stop);
// Whether the file is as it was listed.
[[nodiscard]] bool is_unchanged(const Drop& drop);
// Of its bytes.
[[nodiscard]] std::string checksum(const Drop& drop);

// The file cannot be used as it is.
[[noreturn]] void refuse(const Drop& drop, std::string cause, std::string fix);
// Refuses it for that reason, unless it is confirmed.
void hold(const Drop& drop, const std::string& reason);

}  // namespace headrace::files
