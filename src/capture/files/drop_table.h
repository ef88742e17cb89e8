#pragma once

#include <memory>

#include "capture/files/columns.h"
#include "capture/files/ledger.h"
#include "capture/files/sheet.h"
#include "capture/polled/polled_source.h"

namespace headrace::files {

// One table of a folder: its drops, checked and turned into events. It serves for one step: `next_time`,
// `prepare` and `apply`, or a copy. Methods throw TableError for a drop that cannot be used, and RowError if
// the table needs other columns first.
class DropTable {
 public:
  // `table` has no columns if it is new.
  DropTable(Desk& desk, const SourceSettings& source, Table table, std::vector<Drop> drops, Micros now);

  [[nodiscard]] bool is_timed() const { return source_->time.contains(name_.table); }
  // When the next change is, if one is waiting.
  [[nodiscard]] std::optional<Micros> next_time();
  // Checks the next drop, or every timed row up to `through`. Returns the time of the last change, if any.
  [[nodiscard]] std::optional<Micros> prepare(Micros through);
  // Delivers what was prepared, no earlier than the clock's time.
  void apply(Round& round, std::size_t number);

  // These are as for an Archive.
  [[nodiscard]] Table adapt();
  [[nodiscard]] bool has_all() const { return !ledger_.lacks_some; }
  void replay(Delivery& delivery);

 private:
  struct Verdict {
    std::optional<std::string> column_change;
    Ledger::Census census;
  };

  // Stays open for as long as this object lives.
  [[nodiscard]] const Sheet& sheet_of(const Drop& drop);
  [[nodiscard]] std::vector<Column> typed_columns() const;
  [[nodiscard]] std::vector<const Drop*> pending() const;
  [[nodiscard]] std::vector<const Drop*> needed() const;
  void require_order(const Sheet& sheet) const;
  [[nodiscard]] Verdict examine(const Sheet& sheet, const std::string& due) const;
  void admit(const Sheet& sheet, const std::string& due);
  [[nodiscard]] std::optional<Micros> prepare_timed(Micros through);
  void recall_deletes(const std::vector<const Drop*>& applied, const Drop& drop, Micros since);
  [[nodiscard]] std::string time_of(const Sheet& sheet) const;
  [[nodiscard]] std::string events_of(const Sheet& sheet, const std::string& due) const;
  void deliver(Delivery& delivery, std::size_t number);
  void look_ahead(Outline& outline);

  Desk* desk_;
  const SourceSettings* source_;
  SourceName name_;
  Table table_;
  std::vector<Drop> drops_;
  Micros now_;
  Ledger ledger_;
  bool ledger_moved_;
  std::map<std::string, std::unique_ptr<Sheet>> sheets_;
  // What is prepared, as queries.
  std::vector<std::string> events_;
  std::map<std::string, std::string> applied_deletes_;  // By file; they outdate late rows.
  bool is_image_ = false;
};

}  // namespace headrace::files
