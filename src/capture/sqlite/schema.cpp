#include "capture/sqlite/schema.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <format>
#include <tuple>

#include "base/text.h"

namespace headrace::sqlite {
namespace {

// SQLite's own rules for a column's affinity come first, in its order.
Type type_for(const std::string& declared) {
  const std::string name = absl::StrReplaceAll(absl::AsciiStrToUpper(declared), {{" ", ""}});
  const auto has_any = [&](std::initializer_list<const char*> parts) {
    return std::ranges::any_of(parts, [&](const char* part) { return name.contains(part); });
  };
  if (has_any({"INT"})) return Type::bigint();
  if (has_any({"CHAR", "CLOB", "TEXT"})) return Type::text();
  if (has_any({"BLOB"})) return {"BLOB"};
  if (has_any({"REAL", "FLOA", "DOUB"})) return Type::real8();
  if (has_any({"BOOL"})) return Type::boolean();
  if (has_any({"TIMESTAMPTZ", "WITHTIMEZONE"})) return Type::timestamptz();
  if (has_any({"DATETIME", "TIMESTAMP"})) return {"TIMESTAMP"};
  if (name == "DATE") return {"DATE"};
  if (!has_any({"NUM", "DEC", "MONEY"})) return Type::text();
  const std::string digits = name.contains('(') ? name.substr(name.find('(')) : "";
  return Type::parse("DECIMAL" +
                     (digits.contains(',') ? digits : absl::StrReplaceAll(digits, {{")", ",0)"}})))
      .value_or(Type::real8());
}

std::vector<std::vector<std::string>> columns_of(Database& database, const std::string& table) {
  return database.texts(
      std::format("SELECT name, type, pk FROM pragma_table_xinfo({}) WHERE hidden <> 1", quote_text(table)));
}

}  // namespace

std::vector<Listed> list_tables(Database& database) {
  std::vector<Listed> listed;
  for (const auto& row : database.texts("SELECT name, type FROM pragma_table_list WHERE schema = 'main' AND "
                                        "name NOT GLOB 'sqlite_*' ORDER BY name")) {
    listed.push_back({{.table = row[0]}, row[1] == "table"});
  }
  return listed;
}

std::vector<std::string> column_names(Database& database, const std::string& table) {
  std::vector<std::string> names;
  for (const auto& row : columns_of(database, table)) names.push_back(row[0]);
  return names;
}

Table define_table(const SourceSettings& source, Database& database, const RelationName& name) {
  const SourceName own = source_name(source, name);
  const auto rows = columns_of(database, own.table);
  if (rows.empty()) throw TableError(missing_table(source, name));
  Table table{.name = name};
  bool keeps_key = true;
  for (const auto& row : rows) {
    const auto& [column, declared, place_in_key] = std::tie(row[0], row[1], row[2]);
    const Type type = declared_type(source, own, column).value_or(type_for(declared));
    const bool excluded = is_excluded(source, own, column);
    if (place_in_key != "0") {
      // Otherwise values that SQLite tells apart, such as 1 and '1', could be staged alike.
      const bool exact = type == type_for(declared) && (type == Type::bigint() || type.name == "DATE" ||
                                                        absl::StrContainsIgnoreCase(declared, "CHAR") ||
                                                        absl::StrContainsIgnoreCase(declared, "TEXT"));
      keeps_key = keeps_key && exact && !excluded;
      table.key.push_back(table.columns.size());
    }
    if (!excluded) table.columns.push_back({column, type});
  }
  if (!keeps_key) table.key.clear();
  if (table.columns.empty())
    throw TableError(
        cannot_follow(source, name, "it has no column to stage", "add it to the source's exclude_tables"));
  return table;
}

}  // namespace headrace::sqlite
