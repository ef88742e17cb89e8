#pragma once

#include <vector>

#include "capture/selection.h"
#include "capture/sqlite/database.h"

namespace headrace::sqlite {

struct Listed {
  SourceName name;
  bool is_table = false;  // Not a view or a virtual table.
};

[[nodiscard]] std::vector<Listed> list_tables(Database& database);
[[nodiscard]] std::vector<std::string> column_names(Database& database, const std::string& table);
// By the declared types. Throws TableError.
[[nodiscard]] Table define_table(const SourceSettings& source, Database& database, const RelationName& name);

}  // namespace headrace::sqlite
