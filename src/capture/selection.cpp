#include "capture/selection.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <format>
#include <set>

#include "base/text.h"

namespace headrace {
namespace {

using Texts = std::vector<std::string>;

}  // namespace

std::string SourceName::text() const { return schema == kDefaultSchema ? table : schema + "." + table; }

SourceName SourceName::parse(const std::string& text) {
  const auto dot = text.find('.');
  return dot == std::string::npos ? SourceName{.table = text}
                                  : SourceName{text.substr(0, dot), text.substr(dot + 1)};
}

RelationName staged_name(const SourceSettings& source, const SourceName& name) {
  return {.schema = name.schema == kDefaultSchema ? source.name : source.name + "_" + name.schema,
          .name = name.table};
}

SourceName source_name(const SourceSettings& source, const RelationName& staged) {
  if (staged.schema == source.name) return {.table = staged.name};
  return {staged.schema.substr(source.name.size() + 1), staged.name};
}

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

bool matches_table(std::string_view pattern, const SourceName& name) {
  return (name.schema == kDefaultSchema && matches(pattern, name.table)) ||
         (pattern.contains('.') && matches(pattern, name.schema + "." + name.table));
}

bool matches_column(std::string_view pattern, const SourceName& name, const std::string& column) {
  const std::string both = name.table + "." + column;
  // "*.password" is meant for every schema.
  const bool short_form_fits = name.schema == kDefaultSchema || pattern.starts_with('*');
  return (short_form_fits && matches(pattern, both)) ||
         (std::ranges::count(pattern, '.') > 1 && matches(pattern, name.schema + "." + both));
}

namespace {

// A file's header may change its case from one day to the next, and must not slip past an exclusion.
bool names_column(const SourceSettings& source, const std::string& pattern, const SourceName& name,
                  const std::string& column) {
  if (source.capture != Capture::kFiles && source.capture != Capture::kSqlite)
    return matches_column(pattern, name, column);
  return matches_column(absl::AsciiStrToLower(pattern), {.table = absl::AsciiStrToLower(name.table)},
                        absl::AsciiStrToLower(column));
}

}  // namespace

bool is_chosen(const SourceSettings& source, const SourceName& name, bool is_table) {
  const auto names_it = [&](const std::string& pattern) { return matches_table(pattern, name); };
  const auto chooses_it = [&](const std::string& pattern) {
    return (is_table || !pattern.contains('*')) && names_it(pattern);
  };
  return (source.tables ? std::ranges::any_of(*source.tables, chooses_it) : is_table) &&
         std::ranges::none_of(source.exclude_tables, names_it);
}

bool is_excluded(const SourceSettings& source, const SourceName& name, const std::string& column) {
  return std::ranges::any_of(source.exclude_columns, [&](const std::string& pattern) {
    return names_column(source, pattern, name, column);
  });
}

// The longest pattern that matches wins, and a plain name wins over any pattern.
std::optional<std::string> wanted_type(const SourceSettings& source, const SourceName& name,
                                       const std::string& column) {
  std::optional<std::string> wanted;
  std::pair<bool, std::size_t> best{};
  for (const auto& [pattern, type] : source.types) {
    const std::pair rank(!pattern.contains('*'), pattern.size());
    if (rank > best && names_column(source, pattern, name, column)) {
      best = rank;
      wanted = type;
    }
  }
  return wanted;
}

std::optional<Type> declared_type(const SourceSettings& source, const SourceName& name,
                                  const std::string& column) {
  const auto wanted = wanted_type(source, name, column);
  if (!wanted) return std::nullopt;
  if (auto type = Type::parse(*wanted)) return type;
  throw TableError(
      cannot_follow(source, staged_name(source, name),
                    std::format("`types` asks for column {} as {}", quote_name(column), *wanted),
                    "use VARCHAR, BIGINT, DECIMAL(p,s), DOUBLE, BOOLEAN, DATE, TIMESTAMP or TIMESTAMPTZ"));
}

std::optional<std::size_t> find_column(const std::vector<Column>& columns, std::string_view name) {
  const auto found = std::ranges::find_if(
      columns, [&](const Column& each) { return absl::EqualsIgnoreCase(each.name, name); });
  return found == columns.end() ? std::nullopt : std::optional<std::size_t>(found - columns.begin());
}

std::vector<std::size_t> key_places(const SourceSettings& source, const Table& table, const Texts& key) {
  std::set<std::size_t> places;
  for (const std::string& name : key) {
    const auto place = find_column(table.columns, name);
    if (!place) {
      throw TableError(cannot_follow(
          source, table.name, std::format("its key column {} is missing or excluded", quote_name(name)),
          "in `keys`, choose from " +
              joined(table.columns, ", ", [](const Column& each) { return each.name; })));
    }
    places.insert(*place);
  }
  return {places.begin(), places.end()};
}

Problem cannot_follow(const SourceSettings& source, const RelationName& name, std::string cause,
                      std::string fix) {
  return {.what = "cannot follow " + name.text(),
          .cause = std::move(cause),
          .fix = std::move(fix),
          .place = source.place};
}

Problem missing_table(const SourceSettings& source, const RelationName& name) {
  return cannot_follow(source, name, "the table does not exist on the source",
                       "create it, or correct `tables`; names are case-sensitive, and one outside the schema "
                       "public is written schema.table");
}

void leave_out(const SourceSettings& source, const SourceName& name, Problem problem, Inspection& found) {
  if (is_chosen(source, name, false)) {
    found.refused[staged_name(source, name)] = std::move(problem);
  } else {
    found.warnings.push_back(std::move(problem));
  }
}

void check_names(const SourceSettings& source, const std::vector<SourceName>& all,
                 const std::optional<ColumnNames>& columns, Inspection& found) {
  const auto warn = [&](const std::string& pattern, std::string_view setting, std::string cause,
                        std::string fix) {
    found.warnings.push_back({.what = std::format("\"{}\" in `{}` has no effect", pattern, setting),
                              .cause = std::move(cause),
                              .fix = std::move(fix),
                              .place = source.place});
  };
  const auto has_table = [&](const std::string& pattern) {
    return std::ranges::any_of(all, [&](const SourceName& name) { return matches_table(pattern, name); });
  };
  for (const std::string& pattern : source.tables.value_or(Texts())) {
    if (has_table(pattern)) continue;
    if (pattern.contains('*')) {
      warn(pattern, "tables", "it matches no table", "");
    } else {
      const RelationName name = staged_name(source, SourceName::parse(pattern));
      found.refused[name] = missing_table(source, name);
    }
  }
  const auto check_tables = [&](const auto& by_table, std::string_view setting) {
    for (const auto& entry : by_table) {
      if (!has_table(entry.first))
        warn(entry.first, setting, "there is no such table", "names are case-sensitive");
    }
  };
  check_tables(source.keys, "keys");
  check_tables(source.marker, "marker");
  check_tables(source.operation, "operation");
  check_tables(source.time, "time");

  if (!columns) return;

  // A misspelt exclusion would let a column through unnoticed.
  const auto check_column = [&](const std::string& pattern, std::string_view setting) {
    for (const auto& [name, own] : *columns) {
      if (std::ranges::any_of(
              own, [&](const std::string& column) { return names_column(source, pattern, name, column); }))
        return;
    }
    warn(pattern, setting, "it matches no column of a chosen table",
         "write it as table.column or schema.table.column; names are case-sensitive");
  };
  for (const std::string& pattern : source.exclude_columns) check_column(pattern, "exclude_columns");
  for (const auto& [pattern, type] : source.types) check_column(pattern, "types");
}

}  // namespace headrace
