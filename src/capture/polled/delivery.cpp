#include "capture/polled/delivery.h"

#include <arrow/array/builder_primitive.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <format>
#include <utility>

#include "change/arrow.h"

namespace headrace {
namespace {

Batch with_column(const Batch& batch, int place, const std::shared_ptr<arrow::Array>& values) {
  return require(batch->AddColumn(place, std::format("event{}", batch->num_columns()), values));
}

Batch with_constant(const Batch& batch, const arrow::Scalar& value) {
  return with_column(batch, batch->num_columns(),
                     require(arrow::MakeArrayFromScalar(value, batch->num_rows())));
}

}  // namespace

void Delivery::put(std::size_t table, const Batch& rows) {
  append(table, with_constant(with_constant(rows, arrow::Int64Scalar(clock_)),
                              arrow::Int8Scalar(std::to_underlying(EventKind::kPut))));
}

void Delivery::append(std::size_t table, Batch events) {
  const std::int64_t count = events->num_rows();
  if (count == 0) return;
  if (events->columns().back()->type_id() != arrow::Type::LIST) {
    events = with_column(events, events->num_columns(),
                         require(arrow::MakeArrayOfNull(arrow::list(arrow::int16()), count)));
  }
  arrow::Int64Builder sequences;
  require(sequences.Reserve(count));
  const std::scoped_lock lock(mutex_);
  for (std::int64_t row = 0; row < count; ++row) sequences.UnsafeAppend(++sequence_);
  sink_->append(table,
                with_column(events, events->num_columns() + 1 - kEventColumns, require(sequences.Finish())));
}

void Delivery::truncate(std::size_t table) {
  sink_->truncate(table, {.sequence = ++sequence_, .time = clock_});
}

Batch numbers_batch(const std::vector<std::int64_t>& numbers) {
  arrow::Int64Builder builder;
  require(builder.AppendValues(numbers));
  return arrow::RecordBatch::Make(arrow::schema({arrow::field("number", arrow::int64())}),
                                  std::ssize(numbers), {require(builder.Finish())});
}

}  // namespace headrace
