#pragma once

#include <optional>
#include <string>
#include <vector>

#include "change/type.h"
#include "engine/duckdb/connection.h"
#include "project/project.h"

namespace headrace::files {

// How a column of text is read as numbers, times or truth values.

struct TextColumn {
  std::string name;
  std::string sql;            // Its text in the table.
  bool may_be_number = true;  // Not if the file has types of its own, and says that it is text.
  std::optional<Type> expected;
};

struct TypedColumn {
  std::optional<Type> type;  // The narrowest that holds every value. Unset if there is no value.
  std::string sql;
};

// A condition: `text` is spelled as DuckDB prints `cast`, which is its value as `type`, so that nothing was
// rounded or guessed. Unset if there is none for that type.
[[nodiscard]] std::optional<std::string> plain_test(const Type& type, const std::string& text,
                                                    const std::string& cast, bool point_is_sure);

// Looks at every value. Throws, with a cause and a fix, where values can be read in two ways or do not
// fit the expected type's kind.
[[nodiscard]] std::vector<TypedColumn> read_spellings(duckdb::Connection& connection,
                                                      const std::string& table,
                                                      const std::vector<TextColumn>& columns,
                                                      const TextSettings& settings, char separator);

}  // namespace headrace::files
