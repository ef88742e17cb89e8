#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "change/table.h"
#include "plan/delta/changes.h"

namespace headrace::plan {

// What a history adds to its model's columns: version_id, version, valid_from and valid_to.
[[nodiscard]] const std::vector<Column>& version_columns();

// Places among the model's columns.
struct HistorySettings {
  std::vector<std::size_t> key;
  std::vector<std::size_t> overwrite;
};

struct HistoryCounters {
  std::int64_t last_id = 0;
  Micros clock = 0;  // No version starts or ends later.
};

struct HistoryChanges {
  Plan timed;    // Of the versions, in their fields.
  Plan net;      // The same without times.
  Plan clashes;  // Without times, in the clashes' fields.
  HistoryCounters counters;
};

// A history is stored as its versions and its clashes: the model's current rows whose key is NULL or not
// unique, and which therefore have no open version.
class History {
 public:
  History(const Input& versions, const Input& clashes, const HistorySettings& settings);

  // The model's own columns, among the versions' fields.
  [[nodiscard]] const Fields& row() const { return row_; }
  // The model's result before the epoch.
  [[nodiscard]] Plan current() const;

  // `changes` are the model's: timed, in `row()`, none before `earliest`.
  [[nodiscard]] HistoryChanges apply(Workspace& workspace, const Plan& changes, Micros earliest,
                                     HistoryCounters counters) const;

 private:
  class Update;

  const Input* versions_;
  const Input* clashes_;
  Fields row_;
  Fields key_;
  Fields overwrite_;
  Expr id_;
  Expr version_;
  Expr valid_from_;
  Expr valid_to_;
};

}  // namespace headrace::plan
