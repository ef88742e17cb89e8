#include "capture/postgres/standby/cut.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "base/log.h"
#include "capture/polled/cursor.h"
#include "capture/postgres/standby/pull.h"

namespace headrace::postgres {
namespace {

constexpr std::size_t kBlocksPerSelect = 512;
// Past this, an open transaction's blocks are forgotten, and the table is compared in full when it commits.
constexpr std::size_t kMostRememberedBlocks = 20'000;

std::int64_t place_of(Oid leaf, std::uint32_t block) {
  return static_cast<std::int64_t>((std::uint64_t{leaf} << 32U) | block);
}

std::vector<std::string> selects_for(const CatalogTable& table, const std::vector<std::int64_t>& places,
                                     const std::string& values) {
  std::map<Oid, std::vector<std::uint32_t>> blocks;
  for (const std::int64_t place : places) {
    blocks[static_cast<Oid>(static_cast<std::uint64_t>(place) >> 32U)].push_back(
        static_cast<std::uint32_t>(place));
  }
  std::vector<std::string> selects;
  for (const CatalogRelation* leaf : table.leaves()) {
    for (const auto some : blocks[leaf->oid] | std::views::chunk(kBlocksPerSelect)) {
      selects.push_back(std::format(
          R"(SELECT found.* FROM unnest('{{{}}}'::int8[]) _headrace(_headrace), LATERAL (SELECT {} FROM ONLY {}
          WHERE ctid >= format('(%s,0)', _headrace)::tid AND ctid < format('(%s,0)', _headrace + 1)::tid OFFSET 0) found)",
          absl::StrJoin(some.begin(), some.end(), ","), values, leaf->sql_name));
    }
  }
  return selects;
}

}  // namespace

struct Cut::Cursor {
  static constexpr const char* kKind = "standby";
  std::string table;    // Its fingerprint.
  std::string started;  // A restarted standby may have been rebuilt from another log.
  LogOffset replayed = 0;
  // The transactions that were open, with the places that they had written. None if those are not known.
  std::map<TransactionId, std::set<std::int64_t>> open;

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(Cursor, table, started, replayed, open)
};

struct Cut::PullCursor {
  static constexpr const char* kKind = "pull";
  std::vector<Cursor> inputs;

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(PullCursor, inputs)
};

Cut::Cut(std::shared_ptr<Server> server, Replay& replay, LogOffset offset, std::size_t workers,
         const std::stop_token& stop)
    : ComparingReading(offset),
      server_(std::move(server)),
      stop_(stop),
      freeze_(replay.freeze(stop)),
      state_(read_replay_state(*server_->lease(stop))) {
  Lease holder = server_->lease(stop);
  holder->query(kBeginReading, stop);
  block_function_ = find_block_function(server_->settings(), *holder);
  reader_ = std::make_unique<TableReader>(server_, std::move(holder), workers, stop);
  require_standstill();
  position_.clock = state_.last_commit != 0 ? state_.last_commit : state_.now;
}

// The snapshot, the log's position and what is known of open transactions must all be of one moment.
void Cut::require_standstill() {
  const ReplayState now = read_replay_state(*server_->lease(stop_));
  if (state_.paused && now.paused && now.replayed == state_.replayed) return;
  throw Error({.what = "cannot refresh source " + server_->settings().name,
               .cause = "someone else resumed the standby's replay",
               .retry = Retry::kLater});
}

Cut::Cursor Cut::first_cursor(const TablePlan& plan) {
  if (!block_function_) return {};
  const std::scoped_lock lock(mutex_);
  if (!open_) {
    open_ = open_transactions(*server_->lease(stop_), stop_);
    require_standstill();
  }
  Cursor cursor{plan.fingerprint.text(), state_.started, state_.replayed};
  for (const TransactionId transaction : *open_) cursor.open[transaction];
  return cursor;
}

Table Cut::describe(const RelationName& name) {
  Table table = reader_->describe(name);
  table.fingerprint = print_cursor(first_cursor(reader_->find(name).second));
  return table;
}

Table Cut::prepare(const Table& pull) {
  PullCursor cursor;
  for (const Table& input : pull.inputs)
    cursor.inputs.push_back(first_cursor(reader_->find_as(input).second));
  Table table = pull;
  table.fingerprint = print_cursor(cursor);
  return table;
}

void Cut::copy(const Table& table, const RowSink& sink, std::stop_token stop) {
  if (!table.query.empty()) {
    evaluate_pull(*reader_, table, sink, stop);
  } else if (!table.hollow) {
    reader_->copy(table, sink, stop);
  }
}

const Cut::Window* Cut::window_since(const Cursor& cursor) {
  if (!block_function_ || cursor.started != state_.started || cursor.replayed > state_.replayed)
    return nullptr;
  const auto [entry, is_new] = windows_.try_emplace(cursor.replayed);
  if (is_new) {
    try {
      entry->second =
          changed_blocks(*server_->lease(stop_), *block_function_, cursor.replayed, state_.replayed, stop_);
    } catch (const ServerError& error) {
      if (error.is_transient() && !error.is(sqlstate::kNoSuchFile)) throw;
      log::warning(
          "source {} is compared in full, because its log since the last refresh cannot be read: {}\n"
          "  raise wal_keep_size on the standby to span the time between refreshes",
          server_->settings().name, error.problem().cause);
    }
    require_standstill();
  }
  return entry->second ? &*entry->second : nullptr;
}

Fate Cut::fate(TransactionId transaction) {
  if (!fates_.contains(transaction)) {
    fates_[transaction] = fate_of(*server_->lease(stop_), transaction);
    require_standstill();
  }
  return fates_.at(transaction);
}

// Nothing if they are not known. Brings the cursor's open transactions up to this cut.
std::optional<Cut::Places> Cut::places_to_read(const CatalogTable& table, const Window& window,
                                               Cursor& cursor) {
  std::set<std::int64_t> places;
  bool known = true;
  std::erase_if(cursor.open, [&](const auto& entry) {
    if (fate(entry.first) == Fate::kCommitted) {
      known = known && !entry.second.empty();
      places.insert(entry.second.begin(), entry.second.end());
    }
    return fate(entry.first) != Fate::kOpen;
  });
  std::set<TransactionId> unknown;
  for (const auto& [transaction, written] : cursor.open) {
    if (written.empty()) unknown.insert(transaction);
  }
  for (const CatalogRelation* leaf : table.leaves()) {
    const auto file = window.find(leaf->file);
    if (file == window.end()) continue;
    for (const std::uint32_t block : file->second.ended) places.insert(place_of(leaf->oid, block));
    for (const auto& [transaction, blocks] : file->second.open) {
      for (const std::uint32_t block : blocks) cursor.open[transaction].insert(place_of(leaf->oid, block));
    }
  }
  for (auto& [transaction, written] : cursor.open) {
    if (unknown.contains(transaction) || written.size() > kMostRememberedBlocks) written.clear();
  }
  return known ? std::optional(Places(places.begin(), places.end())) : std::nullopt;
}

// Nothing if they are not known. Brings the cursor up to this cut.
std::optional<Cut::Places> Cut::changes_of(const Table& staged, Cursor& cursor) {
  const auto [table, plan] = reader_->find_as(staged);
  const Window* window = window_since(cursor);
  if (window == nullptr) {
    cursor = first_cursor(plan);
    return std::nullopt;
  }
  std::optional<Places> places = places_to_read(*table, *window, cursor);
  cursor.replayed = state_.replayed;
  // A truncation, a rewrite or a new partition changes rows without naming their blocks.
  return std::exchange(cursor.table, plan.fingerprint.text()) == plan.fingerprint.text() ? places
                                                                                         : std::nullopt;
}

ComparingReading::Findings Cut::compare_pull(const Table& pull, const RowSink& sink,
                                             const std::stop_token& stop) {
  auto cursor = parse_cursor<PullCursor>(pull.fingerprint);
  cursor.inputs.resize(pull.inputs.size());
  bool changed = false;
  for (std::size_t i = 0; i < pull.inputs.size(); ++i)
    changed = changes_of(pull.inputs[i], cursor.inputs[i]) != Places{} || changed;
  if (changed) evaluate_pull(*reader_, pull, sink, stop);
  return {changed ? std::optional(Image{}) : std::nullopt, print_cursor(cursor)};
}

// A pull may have met a number with more digits than its inputs were found to have.
bool Cut::advance(Round& round, bool thorough, const std::stop_token& stop) {
  const std::map<std::size_t, Table> tables = round.tables;
  ComparingReading::advance(round, thorough, stop);
  for (const auto& [number, fault] : std::map(round.progress.faults)) {
    for (const auto& [other, table] : std::map(round.tables)) {
      if (fault.needs_copy && std::ranges::contains(tables.at(number).inputs, table.name, &Table::name))
        round.stop(other, fault);
    }
  }
  return false;
}

ComparingReading::Findings Cut::compare(const Table& staged, bool /*thorough*/, const RowSink& sink,
                                        const std::stop_token& stop) {
  if (!staged.query.empty()) return compare_pull(staged, sink, stop);
  const CatalogTable* table = reader_->find_as(staged).first;
  if (staged.hollow) return {.fingerprint = staged.fingerprint};
  auto cursor = parse_cursor<Cursor>(staged.fingerprint);
  const std::optional<Places> places = changes_of(staged, cursor);
  if (!places) {
    log::debug("{} is compared in full", staged.name.text());
    reader_->copy(staged, sink, stop);
    return {Image{}, print_cursor(cursor)};
  }
  if (places->empty()) return {.fingerprint = print_cursor(cursor)};
  log::debug("{} has {} changed blocks", staged.name.text(), places->size());
  reader_->copy(staged, sink, stop,
                [&](const std::string& values) { return selects_for(*table, *places, values); });
  return {Image{.scope = Image::Scope::kBlocks, .blocks = numbers_batch(*places)}, print_cursor(cursor)};
}

}  // namespace headrace::postgres
