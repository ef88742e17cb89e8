#include "capture/debezium/table_writer.h"

#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <format>
#include <utility>

#include "capture/polled/cursor.h"
#include "capture/polled/widening.h"
#include "change/arrow.h"

namespace headrace::debezium {

TableWriter::TableWriter(const SourceSettings& source, Table table, std::size_t number)
    : source_(&source),
      table_(std::move(table)),
      name_(source_name(source, table_.name)),
      number_(number),
      bookmark_(parse_cursor<Bookmark>(table_.fingerprint)) {
  for (const Column& column : table_.columns) {
    places_[column.name] = columns_.size();
    columns_.emplace_back(column.type);
    untyped_.push_back(std::ranges::contains(bookmark_.untyped, column.name));
  }
  columns_.emplace_back(Type::bigint());
}

void TableWriter::refuse(std::string cause, std::string fix) const {
  throw RowError({cannot_follow(*source_, table_.name, std::move(cause), std::move(fix))});
}

void TableWriter::ask_for_copy(std::string_view column, std::string_view fault) const {
  throw RowError(changed_outside_log(table_.name, std::format("column {} {}", quote_name(column), fault)));
}

void TableWriter::refuse_value(std::size_t column, const Row& row, bool surveyed) const {
  const auto& [name, type] = table_.columns[column];
  if (!surveyed && !declared_type(*source_, name_, name)) ask_for_copy(name, "needs another type");
  const std::string key = joined(table_.key, " and ", [&](std::size_t part) {
    return table_.columns[part].name + " = " + (row[part] ? simdjson::minify(*row[part]) : "null");
  });
  refuse(std::format("column {} is staged as {}, which cannot hold the value in {}", quote_name(name),
                     type.name, key.empty() ? "a row" : "the row with " + key),
         std::format(R"(give "{}.{}" another type in the source's `types`, such as VARCHAR)", name_.text(),
                     name));
}

void TableWriter::take_fields(const Record& change, bool surveyed) {
  if (!fields_.empty() && schema_ == change.fields && (surveyed || schema_is_checked_)) return;
  schema_ = change.fields;
  schema_is_checked_ = !surveyed;
  fields_.clear();
  for (const Column& column : table_.columns) {
    if (!schema_) {
      fields_.push_back(guess_field(column));
      continue;
    }
    const auto field = std::ranges::find(*schema_, column.name, &Field::name);
    if (field == schema_->end() && !surveyed) ask_for_copy(column.name, "is gone");
    fields_.push_back(field == schema_->end() ? Field{} : *field);
    const std::optional<Type>& type = fields_.back().type;
    if (!surveyed && type && !holds(column.type, *type) && !declared_type(*source_, name_, column.name))
      ask_for_copy(column.name, "has another type");
  }
}

void TableWriter::spread(Json object, bool surveyed, Row& row) {
  row.assign(table_.columns.size(), std::nullopt);
  std::size_t expected = 0;
  for (const auto [name, value] : members_of(object)) {
    if (expected < row.size() && table_.columns[expected].name == name) {
      row[expected++] = value;
      continue;
    }
    auto place = places_.find(name);
    if (place == places_.end()) {
      const bool excluded = is_excluded(*source_, name_, std::string(name));
      if (!excluded && !surveyed) ask_for_copy(name, "is new");
      if (!excluded) continue;
      place = places_.emplace(name, std::nullopt).first;
    }
    if (place->second) row[*place->second] = value;
  }
}

void TableWriter::add(const Row& row, EventKind kind, bool surveyed, Micros time) {
  const bool only_key = kind == EventKind::kRemove && !table_.key.empty();
  std::vector<std::int16_t> unchanged;
  for (std::size_t column = 0; column < row.size(); ++column) {
    const bool is_key = std::ranges::contains(table_.key, column);
    const bool is_null = !row[column] || row[column]->is_null() || (only_key && !is_key);
    const bool is_left_out = !is_null && is_unavailable(*row[column]);
    if ((is_key && is_null) || (is_left_out && (is_key || table_.key.empty()))) {
      refuse(std::format("a change lacks column {}, which tells its row",
                         quote_name(table_.columns[column].name)),
             "name the table's primary key in `keys`, or set REPLICA IDENTITY FULL");
    }
    if (is_left_out) unchanged.push_back(static_cast<std::int16_t>(column));
    if (is_null || is_left_out) {
      columns_[column].add_null();
      continue;
    }
    if (untyped_[column] && !surveyed) ask_for_copy(table_.columns[column].name, "has its first value");
    if (!add_value(columns_[column], fields_[column], *row[column])) refuse_value(column, row, surveyed);
  }
  std::ignore = columns_.back().add_integer(time);
  if (!unchanged.empty() && kind == EventKind::kMove) {
    unchanged_[kinds_.size() - 1] = unchanged;
  }
  kinds_.push_back(kind == EventKind::kMove && unchanged.empty() ? EventKind::kPut : kind);
  if (!unchanged.empty()) unchanged_[kinds_.size() - 1] = std::move(unchanged);
}

bool TableWriter::has_other_key() const {
  return std::ranges::any_of(table_.key, [&](std::size_t part) {
    return before_[part] && after_[part] && !before_[part]->is_null() &&
           simdjson::minify(*before_[part]) != simdjson::minify(*after_[part]);
  });
}

bool TableWriter::completes_key_change(const Record& change) const {
  return change.operation == 'c' && !deleted_by_.empty() && deleted_by_ == simdjson::minify(change.source);
}

void TableWriter::write(const Record& change, bool surveyed, Delivery& delivery) {
  if (text_at(change.source, "db") != bookmark_.database) {
    refuse("tables of that name are in more than one database",
           "give each database a connector and a topic prefix of its own");
  }
  const bool has_key = !table_.key.empty();
  // Without a key, the rows of a second snapshot could not be told from those of the first.
  const bool is_snapshot = change.operation == 'r' && change.marker != "incremental";
  const bool starts_over =
      !has_key && is_snapshot && (!bookmark_.in_snapshot || change.marker.starts_with("first"));
  bookmark_.in_snapshot = is_snapshot && !change.marker.starts_with("last");
  // A key's change is a delete and a create, which have to stay together.
  const bool is_second_half = completes_key_change(change);
  const bool is_full = (kinds_.size() >= kRowsPerBatch || bytes_ >= kBytesPerBatch) && !is_second_half;
  if (change.operation == 'c' && !is_second_half && lacks_value(*change.after)) {
    refuse("a new row lacks a large value, and the delete of its old key is not just before it",
           "set REPLICA IDENTITY FULL on the table, and have Debezium send it again");
  }
  if (change.operation == 't' || starts_over || is_full) flush(delivery);
  if (change.operation == 't' || starts_over) delivery.truncate(number_);
  if (change.operation == 't') return;

  take_fields(change, surveyed);
  bytes_ += change.message.value.size();
  const bool needs_before = change.operation == 'd' || (change.operation == 'u' && !has_key);
  if (needs_before && !change.before) {
    refuse("it has no key, and a change does not say which row it replaces",
           std::format(R"(add keys = {{ "{}" = ["COLUMN"] }} to the source)", name_.text()));
  }
  if (change.before) spread(*change.before, surveyed, before_);
  if (change.after) spread(*change.after, surveyed, after_);
  const bool moves = change.operation == 'u' && change.before && has_other_key();
  if (needs_before || moves) add(before_, EventKind::kRemove, surveyed, delivery.clock());
  deleted_by_ = change.operation == 'd' ? simdjson::minify(change.source) : "";
  if (change.operation != 'd')
    add(after_, moves || change.operation == 'c' ? EventKind::kMove : EventKind::kPut, surveyed,
        delivery.clock());
}

void TableWriter::flush(Delivery& delivery) {
  if (kinds_.empty()) return;
  arrow::Int8Builder kinds;
  const auto columns = std::make_shared<arrow::Int16Builder>();
  arrow::ListBuilder unchanged(arrow::default_memory_pool(), columns);
  for (const EventKind kind : kinds_) require(kinds.Append(std::to_underlying(kind)));
  for (const auto& [row, list] : unchanged_) {
    require(unchanged.AppendNulls(static_cast<std::int64_t>(row) - unchanged.length()));
    require(unchanged.Append());
    require(columns->AppendValues(list));
  }
  require(unchanged.AppendNulls(std::ssize(kinds_) - unchanged.length()));
  Batch events = finish_batch(columns_);
  events = require(events->AddColumn(events->num_columns(), "kind", require(kinds.Finish())));
  delivery.append(
      number_, require(events->AddColumn(events->num_columns(), "unchanged", require(unchanged.Finish()))));
  kinds_.clear();
  deleted_by_.clear();
  unchanged_.clear();
  bytes_ = 0;
}

}  // namespace headrace::debezium
