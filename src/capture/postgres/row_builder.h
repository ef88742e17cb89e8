#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "capture/postgres/decoder.h"
#include "capture/postgres/table_plan.h"
#include "capture/postgres/wire.h"
#include "capture/source.h"
#include "change/events.h"

namespace headrace::postgres {

// Gathers one table's rows into batches. Throws RowError, and is then of no further use.
class RowBuilder {
 public:
  RowBuilder(TablePlan plan, Printer printer);
  ~RowBuilder();
  RowBuilder(const RowBuilder&) = delete;
  RowBuilder& operator=(const RowBuilder&) = delete;

  [[nodiscard]] const TablePlan& plan() const { return plan_; }
  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] bool is_full() const { return rows_ >= kRowsPerBatch || bytes_ >= kBytesPerBatch; }
  // The enum labels that rows have held; the caller may clear it.
  [[nodiscard]] Labels& labels() { return labels_; }

  // Takes one field per staged column. An unchanged field becomes NULL.
  void append(const Tuple& row);
  // The same, with the columns that an event adds. A builder takes either only rows or only events.
  void append_event(const Tuple& row, EventKind kind, std::int64_t sequence, Micros time,
                    std::span<const std::int16_t> unchanged);

  // The rows since the last call.
  [[nodiscard]] Batch finish();

 private:
  struct EventColumns;

  [[nodiscard]] RowError unfit(const ColumnPlan& column, const UnfitValue& value, const Tuple* row) const;
  [[nodiscard]] std::string name_row(const Tuple& row) const;

  TablePlan plan_;
  Printer printer_;
  Labels labels_;
  std::vector<std::unique_ptr<Decoder>> decoders_;
  std::unique_ptr<EventColumns> events_;
  std::size_t rows_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace headrace::postgres
