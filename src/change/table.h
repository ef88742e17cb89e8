#pragma once

#include <compare>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "change/type.h"

namespace headrace {

// The name that users query. A model's schema is empty.
struct RelationName {
  std::string schema;
  std::string name;

  [[nodiscard]] std::string text() const { return schema.empty() ? name : schema + "." + name; }
  auto operator<=>(const RelationName&) const = default;
};

struct Column {
  std::string name;
  Type type;

  bool operator==(const Column&) const = default;
};

// A staged table may end in this column, which no reader sees: where on the source's disk the row lies.
inline constexpr std::string_view kBlockColumn = "_headrace_block";

[[nodiscard]] inline std::vector<Column> visible(std::vector<Column> columns) {
  if (!columns.empty() && columns.back().name == kBlockColumn) columns.pop_back();
  return columns;
}

// A source table as it is staged.
struct Table {
  RelationName name;
  std::vector<Column> columns;
  // The columns by which events name a row. Empty if every removal carries the whole row, and then
  // rows may repeat.
  std::vector<std::size_t> key;
  // The source's own record of the table's shape and storage, as text; it is stored and handed back.
  std::string fingerprint;
  // Only its columns are kept, for models to be planned on. They pull what they need of its rows.
  bool hollow = false;
  // Of a pull: the SELECT that the source evaluates, in which the hollow `inputs` are t0, t1 and so on.
  std::string query;
  std::vector<Table> inputs;

  bool operator==(const Table&) const = default;
};

}  // namespace headrace
