#include "capture/postgres/fingerprint.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <format>

#include "base/text.h"

namespace headrace::postgres {

std::string Fingerprint::text() const {
  const auto print_storage = [](const auto& entry) {
    return std::format("{}:{}:{}", entry.first, entry.second.file, entry.second.attached_by);
  };
  const auto print_label = [](const auto& entry) { return std::format("{}:{}", entry.first, entry.second); };
  return std::format("{};{};{};{};{};{}", table, shape, writers, membership,
                     joined(storage, ",", print_storage), joined(labels, ",", print_label));
}

std::optional<Fingerprint> Fingerprint::parse(std::string_view text) {
  const std::vector<std::string> parts = absl::StrSplit(text, ';');
  if (parts.size() != 6) return std::nullopt;
  Fingerprint parsed{.shape = parts[1], .writers = parts[2], .membership = parts[3]};
  if (!absl::SimpleAtoi(parts[0], &parsed.table)) return std::nullopt;
  Oid oid = 0;
  for (const std::string_view entry : absl::StrSplit(parts[4], ',', absl::SkipEmpty())) {
    const std::vector<std::string> fields = absl::StrSplit(entry, ':');
    Oid file = 0;
    if (fields.size() != 3 || !absl::SimpleAtoi(fields[0], &oid) || !absl::SimpleAtoi(fields[1], &file)) {
      return std::nullopt;
    }
    parsed.storage[oid] = {.file = file, .attached_by = fields[2]};
  }
  for (const std::string_view entry : absl::StrSplit(parts[5], ',', absl::SkipEmpty())) {
    const std::vector<std::string> fields = absl::StrSplit(entry, ':');
    if (fields.size() != 2 || !absl::SimpleAtoi(fields[0], &oid)) return std::nullopt;
    parsed.labels[oid] = fields[1];
  }
  return parsed;
}

Difference compare(const Fingerprint& before, const Fingerprint& now) {
  if (before.table != now.table) return {.cause = "it was replaced by another table of the same name"};
  if (before.shape != now.shape) return {.cause = "its columns, their types or its key changed"};
  if (now.membership.empty() || before.membership != now.membership) {
    return {.cause = "it was taken out of the publication, or the publication was altered"};
  }
  if (!std::ranges::includes(now.labels, before.labels)) return {.cause = "an enum label was renamed"};

  Difference difference;
  for (const auto& [oid, was] : before.storage) {
    const auto is = now.storage.find(oid);
    if (is == now.storage.end() || is->second.attached_by != was.attached_by) {
      return {.cause = "a partition was detached or dropped"};
    }
    if (is->second.file == was.file) continue;
    // A rewrite changes values only together with a column's definition. Any other new file comes from
    // VACUUM FULL and its kin, which keep the rows, or from TRUNCATE, which is logged unless it names
    // only a partition.
    if (before.writers != now.writers) return {.cause = "it was rewritten"};
    if (oid != before.table) difference.refiled_partitions.insert(oid);
  }
  for (const auto& entry : now.storage) {
    if (!before.storage.contains(entry.first)) difference.new_partitions.insert(entry.first);
  }
  return difference;
}

}  // namespace headrace::postgres
