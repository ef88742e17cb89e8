#include "pipeline/intake.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <utility>

namespace headrace {
namespace {

constexpr std::size_t kMostUnheldBytes = std::size_t{4} << 20U;

}  // namespace

HeldEvents TableIntake::take_events(Session& session, const Table& table) {
  HeldEvents events = std::exchange(held, {});
  plan::Held rest;
  session.add(rest, std::exchange(batches, {}), event_fields(table));
  if (rest.plan) events.parts.push_back(std::move(rest.plan));
  if (events.image && events.image->blocks) {
    plan::Held blocks;
    session.add(blocks, {&events.image->blocks, 1}, {plan::field("block", Type::bigint())});
    events.blocks = blocks.plan;
  }
  return events;
}

void Collector::append(std::size_t table, Batch events) {
  const auto bytes = static_cast<std::size_t>(arrow::util::TotalBufferSize(*events));
  TableIntake& own = of(table);
  own.held.omits_values |= events->column(events->num_columns() - 1)->null_count() < events->num_rows();
  own.batches.push_back(std::move(events));
  intake_.bytes += bytes;
  held_.try_emplace(table);
  unheld_bytes_ += bytes;
  if (unheld_bytes_ < kMostUnheldBytes) return;
  for (auto& [each, held] : held_)
    session_->add(held, std::exchange(of(each).batches, {}), event_fields(tables_->at(each).table));
  unheld_bytes_ = 0;
}

void Collector::truncate(std::size_t table, Truncation truncation) {
  of(table).held.truncations.push_back(truncation);
}

Intake Collector::finish(const Progress& progress) && {
  for (const auto& [table, held] : held_) {
    if (held.plan) of(table).held.parts.push_back(held.plan);
  }
  for (const auto& [table, fingerprint] : progress.fingerprints) of(table).fingerprint = fingerprint;
  for (const auto& [table, image] : progress.images) of(table).held.image = image;
  for (const auto& [table, column] : progress.time_columns) of(table).held.time_column = column;
  for (const auto& [table, fault] : progress.faults) of(table) = {.fault = fault};
  intake_.position = progress.position;
  intake_.behind = progress.behind;
  intake_.alone = progress.alone;
  intake_.read_at = progress.current_at.value_or(intake_.read_at);
  return std::move(intake_);
}

}  // namespace headrace
