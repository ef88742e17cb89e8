#include "pipeline/feed.h"

#include <arrow/array/array_base.h>

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

namespace headrace {
namespace {

using namespace std::chrono_literals;

constexpr auto kIdleWait = 250ms;
// Reading more often than this costs the source a catalog check each time, and gains no epoch anything.
constexpr auto kReadInterval = 10ms;
// Every epoch of a backlog reads the same tables and rewrites many of the same rows, so few are best.
constexpr auto kGatherBacklogFor = 5s;

template <class T>
void move_to_end(std::vector<T>& from, std::vector<T>& to) {
  std::ranges::move(from, std::back_inserter(to));
}

void merge(Intake& later, Intake& into) {
  for (auto& [number, table] : later.tables) {
    TableIntake& own = into.tables[number];
    move_to_end(table.held.parts, own.held.parts);
    move_to_end(table.held.truncations, own.held.truncations);
    move_to_end(table.batches, own.batches);
    own.held.omits_values |= table.held.omits_values;
    if (table.fingerprint) own.fingerprint = table.fingerprint;
  }
  into.position = later.position;
  into.behind = later.behind;
  into.read_at = later.read_at;
  into.bytes += later.bytes;
}

}  // namespace

Feed::Feed(Source& source, Engine& engine, Gate& gate, Bell& bell, FeedOrder order)
    : bell_(&bell),
      order_(std::move(order)),
      reader_([this, &source, &engine, &gate](const std::stop_token& stop) {
        try {
          read(source, engine, gate, stop);
        } catch (...) {
          const std::scoped_lock lock(mutex_);
          failure_ = std::current_exception();
          bell_->ring();
        }
      }) {}

void Feed::read(Source& source, Engine& engine, Gate& gate, const std::stop_token& stop) {
  Position position = order_.from;
  LogOffset goal = order_.goal.value_or(std::numeric_limits<LogOffset>::max());
  std::vector<FollowedTable> followed;
  for (const TableCopy& copy : order_.tables) {
    followed.push_back({copy.table, copy.joins_at.value_or(position.offset)});
    goal = std::max(goal, followed.back().after);
  }
  std::unique_ptr<Log> opened = source.follow(std::move(followed), position);
  Log& log = *opened;
  {
    const std::scoped_lock lock(mutex_);
    log_ = std::move(opened);
  }
  const std::unique_ptr<Session> session = engine.connect();
  while (!stop.stop_requested()) {
    const auto started = std::chrono::steady_clock::now();
    std::optional<Intake> intake;
    bool halts = false;
    gate.pass(position.offset, stop, [&](std::optional<LogOffset> limit) {
      Collector collector(*session, order_.tables);
      const Progress progress = log.read(collector, kIdleWait, limit, stop);
      intake = std::move(collector).finish(progress);
      halts = progress.position.offset == limit;
    });
    if (!intake) return;
    position = intake->position;
    const bool behind = intake->behind;
    deliver(std::move(*intake), halts || position.offset >= goal, stop);
    if (position.offset >= goal) return;
    if (!behind) std::this_thread::sleep_until(started + kReadInterval);
  }
}

void Feed::deliver(Intake intake, bool halts, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto wait_until_taken = [&] {
    reader_waits_ = true;
    bell_->ring();
    const bool taken = taken_.wait(lock, stop, [&] { return !pending_; });
    reader_waits_ = false;
    return taken;
  };
  // A faulty table's earlier events are good, and must be applied in an epoch before the one that stops it.
  const bool faulty =
      std::ranges::any_of(intake.tables, [](const auto& entry) { return entry.second.fault.has_value(); });
  if ((faulty || intake.alone) && !wait_until_taken()) return;
  if (pending_) {
    merge(intake, *pending_);
  } else {
    pending_ = std::move(intake);
    gathering_ = {};
  }
  bell_->ring();
  if (halts || pending_->alone || pending_->bytes >= order_.most_bytes) wait_until_taken();
}

std::optional<Intake> Feed::take() {
  const std::scoped_lock lock(mutex_);
  if (!pending_ && failure_) std::rethrow_exception(failure_);
  if (pending_ && pending_->behind && !reader_waits_ && !failure_ && gathering_.elapsed() < kGatherBacklogFor)
    return std::nullopt;
  taken_.notify_one();
  return std::exchange(pending_, std::nullopt);
}

void Feed::acknowledge(LogOffset offset) {
  const std::scoped_lock lock(mutex_);
  if (log_ && !failure_) log_->acknowledge(offset);
}

}  // namespace headrace
