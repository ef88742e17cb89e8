#include "capture/postgres/selection.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <format>

namespace headrace::postgres {
namespace {

constexpr std::string_view kDefaultSchema = "public";

}  // namespace

bool matches(std::string_view pattern, std::string_view text) {
  const std::vector<std::string_view> pieces = absl::StrSplit(pattern, '*');
  if (pieces.size() == 1) return pattern == text;
  if (!text.starts_with(pieces.front())) return false;
  text.remove_prefix(pieces.front().size());
  for (std::size_t i = 1; i + 1 < pieces.size(); ++i) {
    const auto at = text.find(pieces[i]);
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + pieces[i].size());
  }
  return text.ends_with(pieces.back());
}

bool matches_table(std::string_view pattern, const Listed& table) {
  return (table.schema == kDefaultSchema && matches(pattern, table.name)) ||
         (pattern.contains('.') && matches(pattern, table.schema + "." + table.name));
}

bool matches_column(std::string_view pattern, const CatalogTable& table, const std::string& column) {
  const std::string name = table.name + "." + column;
  // "*.password" is meant for every schema.
  const bool short_form_fits = table.schema == kDefaultSchema || pattern.starts_with('*');
  return (short_form_fits && matches(pattern, name)) ||
         (std::ranges::count(pattern, '.') > 1 && matches(pattern, table.schema + "." + name));
}

std::string settings_name(const std::string& schema, const std::string& table) {
  return schema == kDefaultSchema ? table : schema + "." + table;
}

RelationName staged_name(const SourceSettings& source, const std::string& schema, const std::string& table) {
  return {.schema = schema == kDefaultSchema ? source.name : source.name + "_" + schema, .name = table};
}

NameIndex::NameIndex(const SourceSettings& source, const std::vector<Listed>& listed) {
  for (const Listed& relation : listed)
    oids_[staged_name(source, relation.schema, relation.name)] = relation.oid;
}

Oid NameIndex::find(const RelationName& name) const {
  const auto found = oids_.find(name);
  return found == oids_.end() ? 0 : found->second;
}

Problem missing_table(const SourceSettings& source, const RelationName& name) {
  return {
      .what = std::format("cannot follow {}", name.text()),
      .cause = "the table does not exist on the source",
      .fix =
          "create it, or correct `tables`; names are case-sensitive, and one outside the schema public is "
          "written schema.table",
      .place = source.place};
}

}  // namespace headrace::postgres
