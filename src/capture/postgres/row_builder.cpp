#include "capture/postgres/row_builder.h"

#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <array>
#include <format>
#include <utility>

#include "base/text.h"
#include "capture/postgres/connection.h"
#include "change/arrow.h"

namespace headrace::postgres {
namespace {

// What even a NULL may take in a batch.
constexpr std::size_t kBytesPerField = 8;

}  // namespace

struct RowBuilder::EventColumns {
  arrow::Int64Builder sequences;
  arrow::Int64Builder times;
  arrow::Int8Builder kinds;
  std::shared_ptr<arrow::Int16Builder> unchanged_columns = std::make_shared<arrow::Int16Builder>();
  arrow::ListBuilder unchanged{arrow::default_memory_pool(), unchanged_columns};
  // Few events leave a column out, so the NULLs between them are added in runs.
  std::int64_t pending_nulls = 0;

  void add_pending_nulls() { require(unchanged.AppendNulls(std::exchange(pending_nulls, 0))); }
};

RowBuilder::RowBuilder(TablePlan plan, Printer printer)
    : plan_(std::move(plan)), printer_(std::move(printer)) {
  for (const ColumnPlan& column : plan_.columns) decoders_.push_back(make_decoder(column, printer_, labels_));
}

RowBuilder::~RowBuilder() = default;

void RowBuilder::append(const Tuple& row) {
  std::size_t column = 0;
  try {
    for (; column < decoders_.size(); ++column) {
      const Field& field = row[column];
      field.has_value() ? decoders_[column]->append(field.bytes) : decoders_[column]->append_null();
      bytes_ += field.bytes.size() + kBytesPerField;
    }
  } catch (const UnfitValue& value) {
    throw unfit(plan_.columns[column], value, &row);
  }
  ++rows_;
}

void RowBuilder::append_event(const Tuple& row, EventKind kind, std::int64_t sequence, Micros time,
                              std::span<const std::int16_t> unchanged) {
  append(row);
  if (!events_) events_ = std::make_unique<EventColumns>();
  require(events_->sequences.Append(sequence));
  require(events_->times.Append(time));
  require(events_->kinds.Append(std::to_underlying(kind)));
  bytes_ += kEventColumns * kBytesPerField;
  if (unchanged.empty()) {
    ++events_->pending_nulls;
    return;
  }
  events_->add_pending_nulls();
  require(events_->unchanged.Append());
  require(events_->unchanged_columns->AppendValues(unchanged.data(), std::ssize(unchanged)));
}

Batch RowBuilder::finish() {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  const auto add = [&](const std::shared_ptr<arrow::Field>& field, std::shared_ptr<arrow::Array> array) {
    fields.push_back(field->WithName(std::format("c{}", fields.size())));
    arrays.push_back(std::move(array));
  };
  for (std::size_t column = 0; column < decoders_.size(); ++column) {
    try {
      add(decoders_[column]->field(), decoders_[column]->finish());
    } catch (const UnfitValue& value) {
      throw unfit(plan_.columns[column], value, nullptr);
    } catch (const ServerError& error) {
      if (error.is_transient()) throw;
      throw RowError(
          changed_outside_log(plan_.name, std::format("a logged value of column {} no longer fits its type",
                                                      quote_name(plan_.columns[column].name))));
    }
  }
  if (events_) {
    events_->add_pending_nulls();
    for (arrow::ArrayBuilder* builder : std::array<arrow::ArrayBuilder*, kEventColumns>{
             &events_->sequences, &events_->times, &events_->kinds, &events_->unchanged}) {
      add(arrow::field("", builder->type()), require(builder->Finish()));
    }
  }
  bytes_ = 0;
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)),
                                  static_cast<std::int64_t>(std::exchange(rows_, 0)), std::move(arrays));
}

RowError RowBuilder::unfit(const ColumnPlan& column, const UnfitValue& value, const Tuple* row) const {
  const bool is_text = column.type == Type::text();
  const bool is_number = column.codec == Codec::kDecimal && !column.is_list;
  const std::string setting = std::format("{}.{}", plan_.settings_name, column.name);
  return RowError(
      {.problem = {.what = std::format("cannot stage column {} of {} as {}", quote_name(column.name),
                                       plan_.name.text(), column.type.name),
                   .cause = std::format("the value in {} {}", row == nullptr ? "a row" : name_row(*row),
                                        value.problem().cause),
                   .fix = is_text ? std::format("change the value, or add \"{}\" to exclude_columns", setting)
                                  : std::format("change the value, or give the source types = {{ \"{}\" = "
                                                "\"VARCHAR\" }}{}",
                                                setting, is_number ? ", or \"DOUBLE\", which rounds" : "")},
       .needs_copy = column.scale_from_data && value.fits_another_scale()});
}

std::string RowBuilder::name_row(const Tuple& row) const {
  if (plan_.key.empty()) return "a row";
  return "the row with " + joined(plan_.key, " and ", [&](std::size_t place) {
           const ColumnPlan& column = plan_.columns[place];
           const Oid type = column.sent_as_text ? kTextOid : column.base_type;
           try {
             return std::format("{} = {}", column.name, printer_(type, {&row[place].bytes, 1}).at(0));
           } catch (const ServerError& error) {
             if (error.is_transient()) throw;
             return std::format("an unreadable {}", column.name);
           }
         });
}

}  // namespace headrace::postgres
