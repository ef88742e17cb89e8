#include "capture/postgres/log.h"

#include <absl/functional/overload.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>
#include <variant>

#include "base/log.h"
#include "capture/postgres/event_writer.h"
#include "capture/postgres/feed.h"
#include "capture/postgres/pgoutput.h"
#include "capture/postgres/schema_watch.h"
#include "capture/postgres/slot.h"

namespace headrace::postgres {
namespace {

using namespace std::chrono_literals;

constexpr LogOffset kNoLimit = std::numeric_limits<LogOffset>::max();
// A read ends at the first commit past either of these.
constexpr std::int64_t kEventsPerRead = 400'000;
constexpr std::size_t kBytesPerRead = std::size_t{64} << 20U;
// Distances from the head, in bytes of log.
constexpr LogOffset kBacklog = LogOffset{4} << 20U;
constexpr LogOffset kFarBehind = LogOffset{32} << 20U;
// When the log falls silent, its last commit gets this long to show in the catalog.
constexpr auto kSecondLookAfter = 200ms;

class PostgresLog final : public Log {
 public:
  PostgresLog(std::shared_ptr<Server> server, std::shared_ptr<CatalogProbe> probe,
              std::vector<FollowedTable> tables, const Position& from)
      : server_(std::move(server)),
        probe_(std::move(probe)),
        replication_(server_->connect(Connection::Kind::kReplication, {})),
        position_{.offset = from.offset,
                  .clock = from.clock,
                  .origin = require_origin(*server_, *replication_, from)},
        reached_(from.offset),
        writer_(from, [this](Oid type, auto values) { return server_->lease()->print(type, values); }) {
    for (const FollowedTable& table : tables) reached_ = std::min(reached_, table.after);
    open_feed({});
    watch_ = std::make_unique<SchemaWatch>(*server_, *probe_, writer_, std::move(tables));
  }

  // Batches leave the real slot behind; opening and closing the stream is the quickest way to move it.
  ~PostgresLog() override {
    feed_.reset();
    if (!replication_ || acknowledged_.get() == 0) return;
    try {
      feed_ = open_stream(*server_, std::move(replication_), reached_, acknowledged_, {});
    } catch (const Error& error) {
      log::debug("acknowledging: {}", error.what());
    }
  }

  PostgresLog(const PostgresLog&) = delete;
  PostgresLog& operator=(const PostgresLog&) = delete;

  Progress read(EventSink& sink, std::chrono::milliseconds wait, std::optional<LogOffset> limit,
                std::stop_token stop) override {
    throw_if_stopped(stop);
    const LogOffset bound = std::max(limit.value_or(kNoLimit), position_.offset);
    reconsider_feed(stop);
    const bool cut_short = pump(sink, position_.offset, bound, Clock::now() + wait, stop);
    const auto offset = [&] { return std::min(reached_, bound); };
    if (!std::exchange(checked_, true) || offset() > position_.offset) {
      while (const auto needed = watch_->check(offset(), bound)) {
        pump(sink, *needed, *needed, Clock::now(), stop);
      }
      second_look_at_ = Clock::now() + kSecondLookAfter;
    } else if (Clock::now() >= second_look_at_) {
      second_look_at_ = Deadline::max();
      probe_->provoke_check();
    }
    position_.offset = offset();
    position_.clock = writer_.clock();
    Progress progress{.position = position_,
                      .behind = cut_short || probe_->head() > position_.offset + kBacklog,
                      .faults = writer_.take_faults(),
                      .fingerprints = watch_->take_fingerprints()};
    for (const auto& fault : progress.faults) {
      progress.fingerprints.erase(fault.first);
      watch_->forget(fault.first);
    }
    return progress;
  }

  void acknowledge(LogOffset offset) override { acknowledged_.raise(offset); }

 private:
  enum class Place : std::uint8_t { kBetween, kAtBegin, kInside };

  // Reads at least through `least`, then what is at hand, and nothing beyond `most`. Until the position
  // has moved, it waits for the deadline. Returns whether it left off with more at hand.
  bool pump(EventSink& sink, LogOffset least, LogOffset most, Deadline deadline,
            const std::stop_token& stop) {
    const std::int64_t most_events = writer_.event_count() + kEventsPerRead;
    std::size_t bytes = 0;
    bool cut_short = false;
    // A Begin shows that all before its commit has come, so a read can end there too.
    while (place_ == Place::kInside || reached_ < most) {
      const bool must_go_on = place_ != Place::kBetween || reached_ < least;
      cut_short = !must_go_on && (writer_.event_count() >= most_events || bytes >= kBytesPerRead);
      if (cut_short) break;
      throw_if_stopped(stop);
      const Deadline moved_or_not = reached_ > position_.offset ? Deadline() : deadline;
      const Delivery delivery = next(must_go_on ? Deadline::max() : moved_or_not, stop);
      if (delivery.kind == Delivery::Kind::kMessage) [[likely]] {
        bytes += delivery.message.size();
        take(parser_.parse(delivery.message), sink);
      } else if (delivery.kind == Delivery::Kind::kOffset) {
        if (place_ == Place::kBetween) reached_ = std::max(reached_, delivery.offset);
      } else if (delivery.kind == Delivery::Kind::kNothing) {
        break;
      } else {
        if (!must_go_on && reached_ > position_.offset) break;  // Let the caller get to work first.
        may_batch_ = may_batch_ && delivery.kind != Delivery::Kind::kRefused;
        open_feed(stop);
      }
    }
    writer_.flush(sink);
    return cut_short;
  }

  Delivery next(Deadline deadline, const std::stop_token& stop) {
    try {
      return feed_->next(deadline, stop);
    } catch (const ServerError& error) {
      // The server decodes with the catalog of the time, so these would come again on every attempt: a
      // publication that was missing then, or a value that it cannot send.
      if (error.is(sqlstate::kNoSuchObject) || error.is(sqlstate::kNoSuchFunction) ||
          error.is(sqlstate::kBadData)) {
        throw gap(*server_, "the server cannot decode its log: " + error.problem().cause);
      }
      if (!error.is_transient()) {
        require_continuity(*server_, slot_state(), reached_);
      }
      throw;
    }
  }

  void take(const pgoutput::Message& message, EventSink& sink) {
    const auto enter = [&] {
      if (place_ == Place::kBetween) throw_malformed("a change lies outside any transaction");
      place_ = Place::kInside;
    };
    std::visit(absl::Overload(
                   [&](const pgoutput::Begin& begin) {
                     if (place_ != Place::kBetween) throw_malformed("a transaction begins inside another");
                     writer_.begin(begin, begin.commit_start < reached_);
                     reached_ = std::max(reached_, begin.commit_start);
                     place_ = Place::kAtBegin;
                   },
                   [&](const pgoutput::Commit& commit) {
                     enter();
                     reached_ = std::max(reached_, commit.end);
                     place_ = Place::kBetween;
                   },
                   [&](const pgoutput::Relation& relation) { writer_.describe(relation); },
                   [](const pgoutput::Irrelevant&) {},
                   [&](const auto& change) {
                     enter();
                     writer_.write(change, sink);
                   }),
               message);
  }

  SlotState slot_state() { return read_slot_state(*server_->lease(), server_->object_name()); }

  // Requires: no transaction has been delivered in part.
  void open_feed(const std::stop_token& stop) {
    feed_.reset();
    place_ = Place::kBetween;
    if (!replication_) replication_ = server_->connect(Connection::Kind::kReplication, stop);
    const SlotState slot = slot_state();
    require_continuity(*server_, slot, reached_);
    // Batches that have just ended knew better than the real slot, whose restart point lags.
    if (may_batch_ && !batching_ && is_worth_batching(slot, reached_)) {
      feed_ = open_batches(*server_, slot, reached_, acknowledged_, stop);
      if (!feed_) reconsider_at_ = Clock::now() + 1min;
    }
    batching_ = feed_ != nullptr;
    log::debug("source {}: reading {} from {}", server_->settings().name,
               batching_ ? "batches" : "the stream", lsn_text(reached_));
    if (!batching_) feed_ = open_stream(*server_, std::move(replication_), reached_, acknowledged_, stop);
    // Another reader may have moved the slot before we got hold of it.
    require_continuity(*server_, slot_state(), reached_);
  }

  void reconsider_feed(const std::stop_token& stop) {
    if (batching_ || !may_batch_ || probe_->head() < reached_ + kFarBehind || Clock::now() < reconsider_at_)
      return;
    reconsider_at_ = Clock::now() + 1s;
    if (is_worth_batching(slot_state(), reached_)) open_feed(stop);
  }

  std::shared_ptr<Server> server_;
  std::shared_ptr<CatalogProbe> probe_;
  std::unique_ptr<Connection> replication_;  // Waits here while batches are read.
  Position position_;                        // As last reported.
  LogOffset reached_;                        // Every transaction that ends at or before this was delivered.
  Place place_ = Place::kBetween;
  bool checked_ = false;
  Deadline second_look_at_ = Deadline::max();
  pgoutput::Parser parser_;
  EventWriter writer_;
  std::unique_ptr<SchemaWatch> watch_;
  Acknowledged acknowledged_;
  std::unique_ptr<Feed> feed_;
  bool batching_ = false;
  bool may_batch_ = true;
  Deadline reconsider_at_;
};

}  // namespace

std::unique_ptr<Log> open_log(std::shared_ptr<Server> server, std::shared_ptr<CatalogProbe> probe,
                              std::vector<FollowedTable> tables, const Position& from) {
  return std::make_unique<PostgresLog>(std::move(server), std::move(probe), std::move(tables), from);
}

}  // namespace headrace::postgres
