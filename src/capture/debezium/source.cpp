#include "capture/debezium/source.h"

#include <algorithm>
#include <format>
#include <mutex>

#include "capture/debezium/follower.h"
#include "capture/debezium/survey.h"
#include "capture/polled/cursor.h"

namespace headrace::debezium {
namespace {

// What the source and its readings share.
struct Events {
  const SourceSettings* source;
  std::unique_ptr<Transport> transport;
  std::mutex census_mutex;
  Census census{*transport};
  std::optional<Follower> follower;  // The log's own.
};

class EventReading final : public ArchiveReading {
 public:
  EventReading(Events& events, LogOffset offset, std::stop_token stop)
      : ArchiveReading(offset), events_(&events), stop_(std::move(stop)) {}

  Table adapt(const RelationName& name, const Table* staged) override {
    return survey_table(*events_->source, *events_->transport, name, staged, stop_);
  }

  bool has_all(const Table& table) override {
    return std::ranges::all_of(parse_cursor<Bookmark>(table.fingerprint).lanes, [&](const auto& lane) {
      const Bounds bounds = events_->transport->bounds(lane.first);
      return lane.second.continues_in(bounds) && bounds.first <= lane.second.first;
    });
  }

  void replay(const Table& table, EventSink& sink, const std::stop_token& stop) override {
    Follower::replay(*events_->source, *events_->transport, table, sink, stop);
  }

  Micros beginning() override {
    const std::scoped_lock lock(events_->census_mutex);
    Micros first = wall_clock();
    for (const auto& [name, sighting] : events_->census.take(stop_))
      first = std::min(first, sighting.first_time);
    return first;
  }

  bool advance(Round& round, bool /*thorough*/, const std::stop_token& stop) override {
    if (!events_->follower) events_->follower.emplace(*events_->source, *events_->transport, round.tables);
    if (!std::exchange(has_looked_, true)) events_->follower->look(round);
    return events_->follower->advance(round, stop);
  }

 private:
  Events* events_;
  std::stop_token stop_;
  bool has_looked_ = false;
};

class DebeziumSource final : public PolledSource {
 public:
  DebeziumSource(const SourceSettings& source, const SourceOptions& given)
      : PolledSource(source, given),
        events_{&settings(),
                source.capture == Capture::kKafka ? open_kafka(settings()) : open_file(settings())} {}

  Inspection inspect() override {
    Inspection found;
    std::vector<SourceName> all;
    for (const Table& table : staged_tables()) {
      if (!is_chosen(settings(), source_name(settings(), table.name))) continue;
      all.push_back(source_name(settings(), table.name));
      found.tables.push_back(table);
    }
    const auto is_staged = [&](const std::string& pattern) {
      return std::ranges::contains(all, SourceName::parse(pattern));
    };
    if (settings().tables && std::ranges::all_of(*settings().tables, is_staged)) return found;

    const std::scoped_lock lock(events_.census_mutex);
    for (const auto& [name, sighting] : events_.census.take({})) {
      if (std::ranges::contains(all, name)) continue;
      all.push_back(name);
      if (is_chosen(settings(), name)) add_table(name, sighting, found);
    }
    if (!events_.transport->lanes().transactions) {
      warn(std::format("the transactions of source {} may not stay whole", settings().name),
           "there is no topic PREFIX.transaction yet; the connector makes it at the first change after its "
           "snapshot",
           "set provide.transaction.metadata=true on the connector, and leave topic.transaction as it is",
           found);
    }
    check_names(settings(), all, std::nullopt, found);
    return found;
  }

  std::unique_ptr<Log> follow(std::vector<FollowedTable> tables, const Position& from) override {
    events_.follower.reset();
    return PolledSource::follow(std::move(tables), from);
  }

 protected:
  std::shared_ptr<Reading> look(LogOffset offset, bool /*shared*/, const std::stop_token& stop) override {
    return std::make_shared<EventReading>(events_, offset, stop);
  }

 private:
  void warn(std::string what, std::string cause, std::string fix, Inspection& found) const {
    Problem warning{
        .what = std::move(what), .cause = std::move(cause), .fix = std::move(fix), .place = settings().place};
    if (!std::ranges::contains(found.warnings, warning)) found.warnings.push_back(std::move(warning));
  }

  void add_table(const SourceName& name, const Sighting& sighting, Inspection& found) {
    try {
      found.tables.push_back(
          survey_table(settings(), *events_.transport, staged_name(settings(), name), nullptr, {}));
      if (found.tables.back().key.empty()) {
        warn(std::format("{} is followed without a key", found.tables.back().name.text()),
             "its events have none, so each update and delete has to carry the whole old row",
             std::format(R"(if it has one, add keys = {{ "{}" = ["COLUMN"] }} to the source)", name.text()),
             found);
      }
    } catch (const TableError& error) {
      leave_out(settings(), name, error.problem(), found);
    }
    if (sighting.has_changes && !sighting.has_transactions) {
      warn(std::format("the transactions of source {} will not stay whole", settings().name),
           "its events have no transaction metadata, so a reader may see part of one",
           "set provide.transaction.metadata=true on the connector", found);
    }
    if (!sighting.has_schema) {
      warn(
          std::format("the decimals and times of source {} arrive as Debezium encodes them", settings().name),
          "its events have no schemas",
          "set value.converter.schemas.enable=true on the connector, or name those columns in `types`",
          found);
    }
  }

  Events events_;
};

}  // namespace

std::unique_ptr<Source> open(const SourceSettings& settings, const SourceOptions& options) {
  return std::make_unique<DebeziumSource>(settings, options);
}

}  // namespace headrace::debezium
