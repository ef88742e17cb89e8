#pragma once

#include <optional>
#include <string>

#include "capture/polled/polled_source.h"

namespace headrace {

// A consistent view of a database, whose tables are compared with staging one by one.
class ComparingReading : public Reading {
 public:
  using Reading::Reading;

  bool advance(Round& round, bool thorough, const std::stop_token& stop) override;

 protected:
  struct Findings {
    std::optional<Image> image;  // What the rows were, less their time. Unset if nothing can have changed.
    std::string fingerprint;
  };

  // Gives `sink` the rows that may differ from the staged ones. Throws TableError.
  virtual Findings compare(const Table& staged, bool thorough, const RowSink& sink,
                           const std::stop_token& stop) = 0;
};

// Compares whole tables or, where one has a marker column, mostly just the rows from its last value on.
class ScanningReading : public ComparingReading {
 public:
  ScanningReading(const SourceSettings& source, LogOffset offset)
      : ComparingReading(offset), source_(&source) {}

  Table describe(const RelationName& name) final;
  bool advance(Round& round, bool thorough, const std::stop_token& stop) final;

 protected:
  // The same text only if the whole database is the same. Empty if that cannot be told.
  [[nodiscard]] virtual std::string stamp() const = 0;
  // As it is in the view. Requires: for a table that is `staged`, types that depend on the data are kept.
  [[nodiscard]] virtual Table definition(const RelationName& name, const Table* staged) = 0;
  // As an SQL literal. Empty if there is none.
  [[nodiscard]] virtual std::string highest(const Table& table, const std::string& column) = 0;
  virtual void copy_where(const Table& table, const std::string& condition, const RowSink& sink,
                          const std::stop_token& stop) = 0;

 private:
  struct Cursor;

  Findings compare(const Table& staged, bool thorough, const RowSink& sink,
                   const std::stop_token& stop) final;
  [[nodiscard]] Cursor cursor_now(const Table& table);
  [[nodiscard]] bool needs_full(const Cursor& cursor, bool thorough) const;

  const SourceSettings* source_;
};

// Why the table's marker cannot be used, if it has one.
[[nodiscard]] std::optional<Problem> marker_problem(const SourceSettings& source, const Table& table);

}  // namespace headrace
