#include "capture/files/checks.h"

#include <absl/strings/str_split.h>
#include <absl/strings/substitute.h>

#include <algorithm>
#include <format>

#include "base/text.h"
#include "capture/polled/widening.h"

namespace headrace::files {
namespace {

constexpr const char* kInserts = "('i', 'insert', 'inserted', 'c', 'create', 'r', 'a', 'add', '+')";
constexpr const char* kUpdates = "('u', 'update', 'updated', 'upsert', 'put')";
constexpr const char* kDeletes = "('d', 'delete', 'deleted', 'remove', '-')";
constexpr int kSampledKeys = 64;
// A handful of rows may well be replaced by a handful of others.
constexpr std::int64_t kLeastGuardedRows = 10;

// A drop is checked before the table is widened for it.
std::vector<Column> key_columns(const Sheet& sheet, const Table& table) {
  std::vector<Column> key;
  for (const std::size_t place : table.key) {
    Column& column = key.emplace_back(table.columns[place]);
    const SheetColumn* own = sheet.find(column.name);
    if (own != nullptr && own->type) column.type = widened(column.type, *own->type);
  }
  return key;
}

std::string key_of(const Sheet& sheet, const Table& table, std::string_view separator = ", ") {
  return joined(key_columns(sheet, table), separator, [&](const Column& each) { return sheet.value(each); });
}

// Also returns about how many of the earlier rows it still has.
std::pair<Ledger::Census, std::int64_t> count_snapshot(const Sheet& sheet, const Table& table,
                                                       const Ledger::Census& before) {
  const std::string hash =
      table.key.empty() ? "NULL::UBIGINT" : std::format("hash({})", key_of(sheet, table));
  const auto found = sheet.ask({"count(*)", "version()",
                                std::format("array_to_string(min({}, {}), ' ')", hash, kSampledKeys),
                                std::format("count(*) FILTER ({} IN (SELECT unnest([{}]::UBIGINT[])))", hash,
                                            joined(before.sample, ", "))});
  const Ledger::Census after{
      .rows = std::stoll(found[0]),
      .sample = absl::StrSplit(found[2], ' ', absl::SkipEmpty()),
      .hashing = found[1] + joined(key_columns(sheet, table), "", [](const Column& each) {
                   return std::format(" {} {}", each.name, each.type.name);
                 })};
  if (before.sample.empty() || before.hashing != after.hashing) return {after, after.rows};
  return {after,
          std::min<std::int64_t>(after.rows, before.rows * std::stoll(found[3]) / std::ssize(before.sample))};
}

// An update may bring a new row too, so there are at least as many rows as keys that were put.
std::int64_t count_delta(const Sheet& sheet, const Table& table, const std::string& due,
                         std::int64_t before) {
  const auto found = sheet.ask(
      {std::format("count(*) FILTER ({} IN {})", sheet.operation().value_or("''"), kInserts),
       std::format("count(DISTINCT hash({})) FILTER (NOT {})", key_of(sheet, table), is_delete(sheet)),
       std::format("count(*) FILTER ({})", is_delete(sheet))},
      due);
  return std::max(std::max(before + std::stoll(found[0]), std::stoll(found[1])) - std::stoll(found[2]), 0LL);
}

}  // namespace

std::string is_delete(const Sheet& sheet) {
  return std::format("({} IN {})", sheet.operation().value_or("''"), kDeletes);
}

void check_rows(const Sheet& sheet, const Table& table) {
  if (table.key.empty()) return;
  const std::string names =
      joined(table.key, ", ", [&](std::size_t place) { return table.columns[place].name; });
  sheet.refuse_rows(key_of(sheet, table, " IS NULL OR ") + " IS NULL",
                    std::format("no value for the key ({})", names),
                    "correct or remove that row; it may be a total or a note");
  if (const auto& operation = sheet.operation()) {
    sheet.refuse_rows(absl::Substitute("($0 IN $1 OR $0 IN $2 OR $0 IN $3) IS NOT TRUE", *operation, kInserts,
                                       kUpdates, kDeletes),
                      "an unknown operation", "write insert, update or delete, or I, U or D");
  }
  if (!sheet.is_snapshot()) return;
  const auto repeated = sheet.connection().texts(
      absl::Substitute("SELECT concat_ws(', ', $0) FROM $1 GROUP BY $0 HAVING count(*) > 1 LIMIT 1",
                       key_of(sheet, table), sheet.table()));
  if (!repeated.empty()) {
    refuse(sheet.drop(), std::format("it has the key ({}) = ({}) more than once", names, repeated[0][0]),
           "keep one of those rows, or name the whole key in `keys`");
  }
}

Ledger::Census check_losses(const Sheet& sheet, const Table& table, const std::string& due,
                            const Ledger::Census& before) {
  Ledger::Census after;
  std::int64_t staying = 0;
  if (sheet.is_snapshot()) {
    std::tie(after, staying) = count_snapshot(sheet, table, before);
  } else {
    staying = after.rows = count_delta(sheet, table, due, before.rows);
  }
  const bool empties = sheet.is_snapshot() && after.rows == 0;
  if (2 * staying < before.rows && (before.rows >= kLeastGuardedRows || empties))
    hold(sheet.drop(),
         std::format("it would delete most of the {} rows of {}", before.rows, table.name.text()));
  return after;
}

}  // namespace headrace::files
