#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "capture/source.h"

namespace headrace {

// How the names and patterns in a source's settings relate to its tables and to staged names.

// The schema of a source that has none.
inline constexpr std::string_view kDefaultSchema = "public";

// A table's name on the source.
struct SourceName {
  std::string schema{kDefaultSchema};
  std::string table;

  // "table" or "schema.table", as the settings spell it.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] static SourceName parse(const std::string& text);
  auto operator<=>(const SourceName&) const = default;
};

[[nodiscard]] RelationName staged_name(const SourceSettings& source, const SourceName& name);
[[nodiscard]] SourceName source_name(const SourceSettings& source, const RelationName& staged);

// `*` stands for any text.
[[nodiscard]] bool matches(std::string_view pattern, std::string_view text);
// A pattern without a schema is for the default one.
[[nodiscard]] bool matches_table(std::string_view pattern, const SourceName& name);
[[nodiscard]] bool matches_column(std::string_view pattern, const SourceName& name,
                                  const std::string& column);

// What is no plain table, such as a view, is chosen only by its exact name.
[[nodiscard]] bool is_chosen(const SourceSettings& source, const SourceName& name, bool is_table = true);
[[nodiscard]] bool is_excluded(const SourceSettings& source, const SourceName& name,
                               const std::string& column);
// What the `types` setting says.
[[nodiscard]] std::optional<std::string> wanted_type(const SourceSettings& source, const SourceName& name,
                                                     const std::string& column);
// The same as a Type, for a source that converts values itself. Throws TableError.
[[nodiscard]] std::optional<Type> declared_type(const SourceSettings& source, const SourceName& name,
                                                const std::string& column);

// The place of the column with this name in any case.
[[nodiscard]] std::optional<std::size_t> find_column(const std::vector<Column>& columns,
                                                     std::string_view name);
// The places of these columns, rising. Throws TableError.
[[nodiscard]] std::vector<std::size_t> key_places(const SourceSettings& source, const Table& table,
                                                  const std::vector<std::string>& key);

[[nodiscard]] Problem cannot_follow(const SourceSettings& source, const RelationName& name, std::string cause,
                                    std::string fix);
[[nodiscard]] Problem missing_table(const SourceSettings& source, const RelationName& name);

// Refuses the table if the settings name it, and otherwise warns.
void leave_out(const SourceSettings& source, const SourceName& name, Problem problem, Inspection& found);
using ColumnNames = std::map<SourceName, std::vector<std::string>>;
// Reports the names and patterns in the settings that match nothing. `columns` has the chosen tables', if
// the source has a catalog.
void check_names(const SourceSettings& source, const std::vector<SourceName>& all,
                 const std::optional<ColumnNames>& columns, Inspection& found);

}  // namespace headrace
