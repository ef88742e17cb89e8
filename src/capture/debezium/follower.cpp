#include "capture/debezium/follower.h"

#include <absl/strings/strip.h>

#include <algorithm>
#include <format>
#include <utility>

#include "capture/polled/cursor.h"

namespace headrace::debezium {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kChangesPerRead = 100'000;
constexpr std::size_t kRememberedEnds = 100'000;
// The changes that have not come this long after their END were filtered out, compacted or taken before.
constexpr Micros kLongestWaitForChanges = 30'000'000;

// SCHEMA.TABLE, DATABASE.TABLE or DATABASE.SCHEMA.TABLE.
bool is_collection_of(std::string_view collection, const SourceName& name, const std::string& database) {
  if (!absl::ConsumeSuffix(&collection, "." + name.table)) return false;
  const std::string_view last = collection.substr(collection.rfind('.') + 1);
  return last == name.schema || (name.schema == kDefaultSchema && (last == database || last == "dbo"));
}

}  // namespace

Follower::Follower(const SourceSettings& source, Transport& transport,
                   const std::map<std::size_t, Table>& tables)
    : source_(&source), transport_(&transport) {
  for (const auto& [number, table] : tables) writers_.emplace_back(source, table, number);
}

void Follower::join_lane(const std::string& lane, Round& round) {
  const auto reads_it = [&](const TableWriter& writer) {
    return transport_->may_carry(lane, writer.name().table);
  };
  if (std::ranges::none_of(writers_, reads_it)) return;
  const Bounds bounds = transport_->bounds(lane);
  const auto open = lanes_.find(lane);
  std::int64_t from = bounds.end;
  std::erase_if(writers_, [&](TableWriter& writer) {
    if (!reads_it(writer)) return false;
    Bookmark::InLane& own = writer.bookmark().lanes[lane];
    if (!own.continues_in(bounds)) {
      round.stop(writer.number(),
                 changed_outside_log(round.tables.at(writer.number()).name,
                                     std::format("events that it has not read are gone from {}", lane)));
      return true;
    }
    own.origin = bounds.origin;
    from = std::min(from, own.next);
    return false;
  });
  if (open != lanes_.end()) {
    open->second.extend_to(bounds.end);
  } else {
    lanes_.try_emplace(lane, lane, transport_->open(lane, from), from, bounds.end);
  }
}

// The ends first, so that the changes of all those transactions are in view.
void Follower::look(Round& round) {
  std::erase_if(writers_, [&](TableWriter& writer) {
    if (writer.bookmark().shape == shape_digest(*source_)) return false;
    round.stop(writer.number(),
               changed_outside_log(round.tables.at(writer.number()).name, "its settings changed"));
    return true;
  });
  const LaneNames names = transport_->lanes();
  if (names.transactions) {
    const Bounds bounds = transport_->bounds(*names.transactions);
    if (!transactions_) {
      ended_at_ = bounds.end;
      for (TableWriter& writer : writers_) {
        std::int64_t& own = writer.bookmark().transactions;
        if (own < bounds.first || own > bounds.end) own = bounds.first;
        ended_at_ = std::min(ended_at_, own);
      }
      transactions_.emplace(*names.transactions, transport_->open(*names.transactions, ended_at_), ended_at_,
                            bounds.end);
    }
    transactions_->extend_to(bounds.end);
  }
  for (const std::string& lane : names.data) join_lane(lane, round);
}

const Record* Follower::next_end(const std::stop_token& stop) {
  const Record* record = nullptr;
  while (transactions_ && (record = transactions_->peek(stop)) != nullptr &&
         record->kind != Record::Kind::kEnd) {
    if (record->kind == Record::Kind::kBegin)
      begun_.emplace(record->transaction, number_at(record->payload, "ts_ms"));
    floor_ = record->message.rank;
    transactions_->pop();
  }
  return record;
}

RecordReader* Follower::first_head(const Wanted& wanted, const std::stop_token& stop) {
  RecordReader* first = nullptr;
  const Record* lowest = nullptr;
  for (auto& [name, lane] : lanes_) {
    const Record* head = nullptr;
    while ((head = lane.peek(stop)) != nullptr && head->kind != Record::Kind::kChange) lane.pop();
    if (head == nullptr || !wanted(*head)) continue;
    if (lowest == nullptr || head->place() < lowest->place())
      std::tie(first, lowest) = std::pair(&lane, head);
  }
  return first;
}

// No END will come for it: it has no transaction, or that has ended, or a later one has begun.
bool Follower::is_loose(const Record& change) const {
  return change.transaction.empty() || !transactions_ ||
         (!begun_.contains(change.transaction) &&
          (change.message.rank < floor_ || ended_[0].contains(change.transaction) ||
           ended_[1].contains(change.transaction)));
}

void Follower::take(RecordReader& lane, Round& round, bool& ticked, const std::stop_token& stop) {
  const Record& change = *lane.peek(stop);
  const auto writer =
      std::ranges::find_if(writers_, [&](const TableWriter& each) { return change.is_of(each.name()); });
  if (writer != writers_.end()) {
    if (change.transaction == counted_) tallies_[&*writer].add(static_cast<std::size_t>(change.order));
    Bookmark::InLane& own = writer->bookmark().lanes[lane.name()];
    if (change.message.offset >= own.next && own.high_water.admit(change)) {
      // The rows of a snapshot come at one time, and so do the halves of a key's change.
      const bool joins =
          (change.operation == 'r' && last_operation_ == 'r') || writer->completes_key_change(change);
      if (!std::exchange(ticked, true) && !joins) round.delivery.tick(change.time);
      last_operation_ = change.operation;
      try {
        writer->write(change, change.message.offset < own.surveyed, round.delivery);
      } catch (const RowError& error) {
        round.stop(writer->number(), error.fault());
        writers_.erase(writer);
      }
    }
  }
  ++taken_;
  lane.pop();
}

bool Follower::is_complete(const Record& end) {
  simdjson::dom::array collections;
  if (end.payload["data_collections"].get(collections) != simdjson::SUCCESS) return true;
  for (const Json collection : collections) {
    for (TableWriter& writer : writers_) {
      if (writer.bookmark().transactions > end.message.offset ||
          !is_collection_of(text_at(collection, "data_collection"), writer.name(),
                            writer.bookmark().database))
        continue;
      if (tallies_[&writer].count < number_at(collection, "event_count")) return false;
    }
  }
  return true;
}

void Follower::take_transaction(const Record& end, Round& round, const std::stop_token& stop) {
  const std::string id(end.transaction);
  // A connector that was cut off in one transaction starts again with earlier ones, or with an END alone.
  const auto is_later = [&](const auto& other) {
    return other.first != id && other.second >= number_at(end.payload, "ts_ms");
  };
  const bool is_repeated = !begun_.contains(id) || ended_[0].contains(id) || ended_[1].contains(id) ||
                           std::ranges::any_of(begun_, is_later);
  counted_ = id;
  tallies_.clear();
  bool ticked = false;
  for (bool is_last_look = false;;) {
    while (RecordReader* lane = first_head(
               [&](const Record& head) {
                 return head.transaction == id || (!head.transaction.empty() && is_loose(head));
               },
               stop)) {
      take(*lane, round, ticked, stop);
    }
    if (is_repeated || is_last_look || !round.progress.faults.empty() || is_complete(end)) break;
    // Rows of a snapshot may stand in the way.
    if (RecordReader* lane = first_head([](const Record& head) { return head.transaction.empty(); }, stop)) {
      bool ticked_alone = false;
      take(*lane, round, ticked ? ticked : ticked_alone, stop);
      continue;
    }
    is_last_look = std::abs(wall_clock() - end.message.sent_at) > kLongestWaitForChanges;
    if (!is_last_look) pause_for(10ms, stop);
    for (const std::string& lane : transport_->lanes().data) join_lane(lane, round);
  }
  begun_.erase(id);
  if (!is_repeated) begun_.clear();
  if (ended_[0].size() >= kRememberedEnds) ended_[1] = std::exchange(ended_[0], {});
  ended_[0].insert(id);
  floor_ = end.message.rank;
  transactions_->pop();
  if (begun_.empty()) ended_at_ = transactions_->position();
}

bool Follower::step(Round& round, const std::stop_token& stop) {
  const Record* end = next_end(stop);
  const auto comes_first = [&](const Record& head) {
    return is_loose(head) && (end == nullptr || (head.message.rank <= end->message.rank &&
                                                 head.transaction != end->transaction));
  };
  if (RecordReader* lane = first_head(comes_first, stop)) {
    bool ticked = false;
    take(*lane, round, ticked, stop);
  } else if (end != nullptr) {
    take_transaction(*end, round, stop);
  } else {
    return false;
  }
  return true;
}

bool Follower::advance(Round& round, const std::stop_token& stop) {
  bool more = true;
  last_operation_ = 0;
  // A delete may be the first half of a key's change.
  const auto has_room = [&] { return taken_ < (last_operation_ == 'd' ? 2 : 1) * kChangesPerRead; };
  for (taken_ = 0; more && has_room() && round.progress.faults.empty();) more = step(round, stop);
  if (taken_ > 0) finish(round);
  return more;
}

void Follower::finish(Round& round) {
  for (TableWriter& writer : writers_) {
    writer.flush(round.delivery);
    Bookmark& bookmark = writer.bookmark();
    for (auto& [name, own] : bookmark.lanes) {
      if (lanes_.contains(name)) own.next = std::max(own.next, lanes_.at(name).position());
    }
    // With nothing begun, the records that were passed over need not be read again.
    if (transactions_)
      bookmark.transactions =
          std::max(bookmark.transactions, begun_.empty() ? transactions_->position() : ended_at_);
    round.move(writer.number(), print_cursor(bookmark));
  }
}

void Follower::replay(const SourceSettings& source, Transport& transport, const Table& table, EventSink& sink,
                      const std::stop_token& stop) {
  Round round{.tables = {{0, table}}, .delivery = Delivery(0)};
  round.delivery.direct_to(sink);
  Follower follower(source, transport, round.tables);
  follower.writers_.front().bookmark().in_snapshot = false;
  for (auto& [name, own] : follower.writers_.front().bookmark().lanes) {
    follower.lanes_.try_emplace(name, name, transport.open(name, own.first), own.first, own.next);
    own = {.next = own.first, .surveyed = own.next};
  }
  while (follower.advance(round, stop) && round.progress.faults.empty()) {
  }
  if (!round.progress.faults.empty()) throw RowError(round.progress.faults.at(0));
}

}  // namespace headrace::debezium
