#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "capture/postgres/catalog.h"
#include "change/table.h"
#include "project/project.h"

// How the names and patterns in a source's settings relate to its tables and to staged names.
namespace headrace::postgres {

// `*` stands for any text.
[[nodiscard]] bool matches(std::string_view pattern, std::string_view text);
// A pattern without a schema is for the schema public.
[[nodiscard]] bool matches_table(std::string_view pattern, const Listed& table);
[[nodiscard]] bool matches_column(std::string_view pattern, const CatalogTable& table,
                                  const std::string& column);

// "table" or "schema.table", as the settings spell it.
[[nodiscard]] std::string settings_name(const std::string& schema, const std::string& table);
[[nodiscard]] RelationName staged_name(const SourceSettings& source, const std::string& schema,
                                       const std::string& table);

// Finds relations by their staged names.
class NameIndex {
 public:
  NameIndex(const SourceSettings& source, const std::vector<Listed>& listed);

  // 0 if there is none.
  [[nodiscard]] Oid find(const RelationName& name) const;

 private:
  std::map<RelationName, Oid> oids_;
};

[[nodiscard]] Problem missing_table(const SourceSettings& source, const RelationName& name);

}  // namespace headrace::postgres
