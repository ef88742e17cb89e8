#include "capture/debezium/survey.h"

#include <algorithm>
#include <format>

#include "capture/polled/cursor.h"
#include "capture/polled/widening.h"

namespace headrace::debezium {
namespace {

// A new table's columns follow from this many of its changes in each lane.
constexpr int kFirstChanges = 10'000;

std::string_view topic_of(std::string_view lane) { return lane.substr(0, lane.rfind('/')); }

class Surveyor {
 public:
  Surveyor(const SourceSettings& source, Transport& transport, const RelationName& name, const Table* staged)
      : source_(&source),
        transport_(&transport),
        name_(source_name(source, name)),
        is_new_(staged == nullptr),
        table_(is_new_ ? Table{.name = name} : *staged),
        bookmark_(parse_cursor<Bookmark>(table_.fingerprint)) {
    for (const Column& column : table_.columns) {
      names_.push_back(column.name);
      if (!std::ranges::contains(bookmark_.untyped, column.name)) types_[column.name] = column.type;
    }
    for (const std::size_t place : table_.key) key_.push_back(names_[place]);
  }

  Table survey(const std::stop_token& stop) && {
    const LaneNames names = transport_->lanes();
    const std::int64_t transactions_end =
        names.transactions ? transport_->bounds(*names.transactions).end : 0;
    std::map<std::string, Bounds> lanes;
    for (const std::string& lane : names.data) {
      if (transport_->may_carry(lane, name_.table)) lanes[lane] = transport_->bounds(lane);
    }
    const bool is_fresh = bookmark_.shape.empty();
    const bool has_gap = !is_fresh && std::ranges::any_of(lanes, [&](const auto& lane) {
      return !bookmark_.lanes[lane.first].continues_in(lane.second);
    });
    const bool is_all_there = std::ranges::all_of(
        lanes, [&](const auto& lane) { return lane.second.first <= bookmark_.lanes[lane.first].first; });
    const bool starts_over = bookmark_.shape != shape_digest(*source_) && is_all_there;
    if (starts_over) types_.clear();
    for (const auto& [lane, bounds] : lanes) bookmark_.lanes.try_emplace(lane);
    for (const auto& [lane, bounds] : lanes) {
      Bookmark::InLane& own = bookmark_.lanes[lane];
      if (is_fresh || has_gap) own = {.origin = bounds.origin, .first = bounds.first, .next = bounds.first};
      own.surveyed = read(lane, starts_over ? own.first : own.next, bounds.end, stop);
      // The copy takes everything, so that the table is not emptied while the snapshot comes in.
      if (has_gap || (is_fresh && !is_new_)) own.next = own.surveyed;
    }
    if (has_gap) bookmark_.transactions = transactions_end;
    if (!has_gap && is_all_there) take_second_halves();
    if (has_gap && !has_snapshot_) {
      refuse("events that it had not read are gone, or their file was replaced",
             "have Debezium take a new snapshot of the table, and keep events for longer");
    }
    return finish();
  }

 private:
  struct Unread {
    bool is_delete = false;
    bool is_second_half = false;
    std::int64_t next = 0;
  };

  [[noreturn]] void refuse(std::string cause, std::string fix) const {
    throw TableError(cannot_follow(*source_, table_.name, std::move(cause), std::move(fix)));
  }

  std::int64_t read(const std::string& lane, std::int64_t from, std::int64_t end,
                    const std::stop_token& stop) {
    RecordReader reader(lane, transport_->open(lane, from), from, end);
    int count = 0;
    for (const Record* record = nullptr;
         (!is_new_ || count < kFirstChanges) && (record = reader.peek(stop)) != nullptr; reader.pop()) {
      if (record->kind != Record::Kind::kChange || !record->is_of(name_)) continue;
      if (bookmark_.database.empty()) bookmark_.database = text_at(record->source, "db");
      if (!is_new_ && record->message.offset >= bookmark_.lanes[lane].next && !unread_.contains(lane)) {
        unread_[lane] = {.is_delete = record->operation == 'd',
                         .is_second_half = record->operation == 'c' && lacks_value(*record->after),
                         .next = record->message.next};
      }
      if (!record->after) continue;
      if (count++ == 0) note_key(reader, lane);
      note(*record);
    }
    return reader.position();
  }

  void note_key(RecordReader& reader, const std::string& lane) {
    key_ = reader.key_names();
    const auto is_sibling = [&](const auto& other) {
      return other.first != lane && topic_of(other.first) == topic_of(lane);
    };
    if (key_.empty() && std::ranges::any_of(bookmark_.lanes, is_sibling)) {
      refuse("its messages have no key and its topic has several partitions, so their order is lost",
             "give its topic one partition, or set message.key.columns on the connector");
    }
  }

  // The log cannot complete a key's change whose delete it has already delivered, but a replay can.
  void take_second_halves() {
    if (std::ranges::any_of(unread_, [](const auto& entry) { return entry.second.is_delete; })) return;
    for (const auto& [lane, change] : unread_) {
      if (change.is_second_half) bookmark_.lanes[lane].next = change.next;
    }
  }

  // With schemas, the columns are those of the last change. Without, a NULL may have been left out.
  void note(const Record& change) {
    has_snapshot_ = has_snapshot_ || (change.operation == 'r' && change.marker.starts_with("last"));
    const bool is_latest = change.message.rank >= latest_;
    latest_ = std::max(latest_, change.message.rank);
    if (change.fields && is_latest && change.fields != schema_) {
      schema_ = change.fields;
      names_.clear();
      for (const Field& field : *schema_) names_.push_back(field.name);
    }
    for (const auto [name, value] : members_of(*change.after)) {
      if (!change.fields && !std::ranges::contains(names_, name)) names_.emplace_back(name);
      static const Field unknown;
      const Field* field = &unknown;
      if (change.fields) {
        if (const auto found = std::ranges::find(*change.fields, name, &Field::name);
            found != change.fields->end())
          field = &*found;
      }
      const std::optional<Type> type = type_of(*field, value);
      std::optional<Type>& known = types_[std::string(name)];
      if (type && type != known) known = !known && field->type ? *type : widened(known, *type);
    }
  }

  Table finish() {
    table_.columns.clear();
    bookmark_.untyped.clear();
    for (const std::string& name : names_) {
      if (is_excluded(*source_, name_, name)) continue;
      if (find_column(table_.columns, name))
        refuse(std::format("column {} differs from another only in case", quote_name(name)),
               "add one to exclude_columns");
      const std::optional<Type> type =
          declared_type(*source_, name_, name).or_else([&] { return types_[name]; });
      if (!type) bookmark_.untyped.push_back(name);
      table_.columns.push_back({name, type.value_or(Type::text())});
    }
    if (table_.columns.empty())
      refuse("no event has shown its columns yet", "let Debezium send a row of it first");
    table_.key = key_places(*source_, table_,
                            source_->keys.contains(name_.text()) ? source_->keys.at(name_.text()) : key_);
    bookmark_.shape = shape_digest(*source_);
    table_.fingerprint = print_cursor(bookmark_);
    return std::move(table_);
  }

  const SourceSettings* source_;
  Transport* transport_;
  SourceName name_;
  bool is_new_;
  Table table_;
  Bookmark bookmark_;
  std::vector<std::string> names_;
  std::vector<std::string> key_;
  std::map<std::string, std::optional<Type>, std::less<>> types_;
  std::shared_ptr<const Fields> schema_;
  std::map<std::string, Unread> unread_;  // The first such change in each lane.
  std::int64_t latest_ = 0;
  bool has_snapshot_ = false;
};

}  // namespace

const std::map<SourceName, Sighting>& Census::take(const std::stop_token& stop) {
  for (const std::string& lane : transport_->lanes().data) {
    const Bounds bounds = transport_->bounds(lane);
    const auto read = [&](std::int64_t from, std::int64_t end) {
      RecordReader reader(lane, transport_->open(lane, from), from, end);
      for (const Record* record = nullptr; (record = reader.peek(stop)) != nullptr; reader.pop()) {
        if (record->kind != Record::Kind::kChange) continue;
        Sighting& table = tables_.try_emplace(record->name(), record->time).first->second;
        table = {std::min(table.first_time, record->time),
                 table.has_transactions || !record->transaction.empty(), record->fields != nullptr,
                 table.has_changes || record->operation != 'r'};
      }
      return reader.position();
    };
    std::int64_t& seen = seen_[lane];
    if (seen < bounds.first || seen > bounds.end) seen = bounds.first;
    // A topic's first events name its table, and its last show how the connector is set now.
    constexpr std::int64_t kFew = 8;
    if (!transport_->mixes_tables() && seen == bounds.first && seen < bounds.end)
      read(seen, std::min(seen + kFew, bounds.end));
    if (seen < bounds.end)
      seen = read(transport_->mixes_tables() ? seen : std::max(seen, bounds.end - kFew), bounds.end);
  }
  return tables_;
}

Table survey_table(const SourceSettings& source, Transport& transport, const RelationName& name,
                   const Table* staged, const std::stop_token& stop) {
  return Surveyor(source, transport, name, staged).survey(stop);
}

}  // namespace headrace::debezium
