#pragma once

#include <map>
#include <vector>

#include "capture/debezium/bookmark.h"
#include "capture/polled/delivery.h"

namespace headrace::debezium {

// Turns one table's changes into events. Throws RowError, and is then of no further use.
class TableWriter {
 public:
  TableWriter(const SourceSettings& source, Table table, std::size_t number);

  [[nodiscard]] const SourceName& name() const { return name_; }
  [[nodiscard]] std::size_t number() const { return number_; }
  [[nodiscard]] Bookmark& bookmark() { return bookmark_; }

  // At the clock's time. A change that was `surveyed` is fitted to the columns by name; any other must
  // have just those.
  void write(const Record& change, bool surveyed, Delivery& delivery);
  // Whether it creates the row that the last change deleted under its old key, and that is not flushed yet.
  [[nodiscard]] bool completes_key_change(const Record& change) const;
  void flush(Delivery& delivery);

 private:
  using Row = std::vector<std::optional<Json>>;

  void take_fields(const Record& change, bool surveyed);
  void spread(Json object, bool surveyed, Row& row);
  void add(const Row& row, EventKind kind, bool surveyed, Micros time);
  [[nodiscard]] bool has_other_key() const;
  [[noreturn]] void refuse(std::string cause, std::string fix) const;
  [[noreturn]] void refuse_value(std::size_t column, const Row& row, bool surveyed) const;
  [[noreturn]] void ask_for_copy(std::string_view column, std::string_view fault) const;

  const SourceSettings* source_;
  Table table_;
  SourceName name_;
  std::size_t number_;
  Bookmark bookmark_;
  std::map<std::string, std::optional<std::size_t>, std::less<>> places_;  // Unset for an excluded column.
  std::shared_ptr<const Fields> schema_;
  bool schema_is_checked_ = false;
  Fields fields_;  // By column.
  std::vector<bool> untyped_;
  std::vector<ColumnBuilder> columns_;  // The time follows the table's.
  std::vector<EventKind> kinds_;
  std::map<std::size_t, std::vector<std::int16_t>> unchanged_;  // By row.
  std::size_t bytes_ = 0;
  std::string deleted_by_;  // The `source` of the last change, if that was a delete.
  Row before_;
  Row after_;
};

}  // namespace headrace::debezium
