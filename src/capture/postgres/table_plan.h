#pragma once

#include <cstddef>
#include <expected>
#include <optional>
#include <string>
#include <vector>

#include "capture/postgres/catalog.h"
#include "capture/postgres/column_plan.h"
#include "capture/postgres/fingerprint.h"
#include "change/table.h"
#include "project/project.h"

namespace headrace::postgres {

// How one table is staged.
struct TablePlan {
  RelationName name;
  std::string settings_name;
  bool partitioned = false;
  bool hollow = false;
  std::vector<ColumnPlan> columns;
  std::vector<std::size_t> key;
  Fingerprint fingerprint;

  [[nodiscard]] Table table() const;
  // Takes the scales that were found in the data from `staged`. False if that differs in anything else.
  [[nodiscard]] bool adopt(const Table& staged);
};

// The plan, or why the table cannot be followed.
[[nodiscard]] std::expected<TablePlan, Problem> plan_table(const SourceSettings& source,
                                                           const Catalog& catalog, const CatalogTable& table);

// Why publishing the table would make writes to it, or the reading of the log, fail.
[[nodiscard]] std::optional<Problem> publishing_hazard(const SourceSettings& source, const Catalog& catalog,
                                                       const CatalogTable& table);

}  // namespace headrace::postgres
