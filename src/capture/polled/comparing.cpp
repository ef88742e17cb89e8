#include "capture/polled/comparing.h"

#include <algorithm>
#include <format>

#include "capture/polled/cursor.h"
#include "capture/selection.h"

namespace headrace {
namespace {

std::string marker_of(const SourceSettings& source, const RelationName& table) {
  const auto found = source.marker.find(source_name(source, table).text());
  return found == source.marker.end() ? "" : found->second;
}

}  // namespace

bool ComparingReading::advance(Round& round, bool thorough, const std::stop_token& stop) {
  std::once_flag ticked;
  const auto tick = [&] { std::call_once(ticked, [&] { round.delivery.tick(position().clock); }); };
  for (const auto& [number, table] : std::map(round.tables)) {
    try {
      const auto put = [&](std::size_t, const Batch& rows, double) {
        tick();
        round.delivery.put(number, rows);
      };
      Findings found = compare(table, thorough, put, stop);
      round.move(number, found.fingerprint);
      if (!found.image) continue;
      tick();
      found.image->time = round.delivery.clock();
      round.progress.images[number] = *found.image;
    } catch (const RowError& error) {
      round.stop(number, error.fault());
    } catch (const TableError& error) {
      if (error.problem().retry == Retry::kLater) throw;  // Going on without it would tear transactions.
      round.stop(number, {error.problem()});
    }
  }
  return false;
}

struct ScanningReading::Cursor {
  static constexpr const char* kKind = "scan";
  std::string stamp;
  std::string marker;   // The column,
  std::string highest;  // and its value.
  Micros full_at = 0;
  bool partial = false;  // Since then, only marked rows have been read.

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(Cursor, stamp, marker, highest, full_at, partial)
};

ScanningReading::Cursor ScanningReading::cursor_now(const Table& table) {
  Cursor cursor{.marker = marker_of(*source_, table.name)};
  if (const auto problem = marker_problem(*source_, table)) throw TableError(*problem);
  if (!cursor.marker.empty()) {
    cursor.highest = highest(table, cursor.marker);
    cursor.full_at = position().clock;
  }
  if (!stamp().empty()) cursor.stamp = stamp() + shape_digest(*source_);
  return cursor;
}

Table ScanningReading::describe(const RelationName& name) {
  Table table = definition(name, nullptr);
  table.fingerprint = print_cursor(cursor_now(table));
  return table;
}

bool ScanningReading::needs_full(const Cursor& cursor, bool thorough) const {
  return thorough || std::abs(position().clock - cursor.full_at) >=
                         std::chrono::microseconds(source_->full_every).count();
}

bool ScanningReading::advance(Round& round, bool thorough, const std::stop_token& stop) {
  const std::string now = stamp() + shape_digest(*source_);
  const auto is_current = [&](const auto& entry) {
    const auto cursor = parse_cursor<Cursor>(entry.second.fingerprint);
    return cursor.stamp == now && !(cursor.partial && needs_full(cursor, thorough));
  };
  return !std::ranges::all_of(round.tables, is_current) && ComparingReading::advance(round, thorough, stop);
}

ComparingReading::Findings ScanningReading::compare(const Table& staged, bool thorough, const RowSink& sink,
                                                    const std::stop_token& stop) {
  const Table table = definition(staged.name, &staged);
  if (table.columns != staged.columns || table.key != staged.key) {
    throw RowError(changed_outside_log(staged.name, "its columns or its key changed"));
  }
  const auto before = parse_cursor<Cursor>(staged.fingerprint);
  Cursor now = cursor_now(staged);
  now.partial = !before.highest.empty() && before.marker == now.marker && !needs_full(before, thorough);
  if (now.partial) {
    now.full_at = before.full_at;
    // Rows with the same value may have been committed since.
    copy_where(staged, std::format("{} >= {}", quote_name(now.marker), before.highest), sink, stop);
  } else {
    copy(staged, sink, stop);
  }
  return {Image{.scope = now.partial ? Image::Scope::kItsKeys : Image::Scope::kTable}, print_cursor(now)};
}

std::optional<Problem> marker_problem(const SourceSettings& source, const Table& table) {
  const std::string marker = marker_of(source, table.name);
  if (marker.empty()) return std::nullopt;
  if (table.key.empty()) {
    return cannot_follow(source, table.name,
                         "it has a `marker`, but no primary key by which to find the rows that changed",
                         "remove its marker, and it is compared in full");
  }
  if (std::ranges::contains(table.columns, marker, &Column::name)) return std::nullopt;
  return cannot_follow(source, table.name,
                       std::format("its marker {} is not among its staged columns", quote_name(marker)),
                       "correct `marker`; names are case-sensitive");
}

}  // namespace headrace
