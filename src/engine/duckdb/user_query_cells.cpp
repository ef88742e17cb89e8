#include "engine/duckdb/user_query_cells.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <format>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace headrace::duckdb {
namespace {

// The first `separator` that is outside quotes and brackets.
std::size_t find_outermost(std::string_view text, char separator) {
  char quote = 0;
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote != 0) {
      if (c == quote) quote = 0;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else if (c == '(' || c == ')') {
      depth += c == '(' ? 1 : -1;
    } else if (c == separator && depth == 0) {
      return i;
    }
  }
  return std::string_view::npos;
}

// Takes "a INTEGER" or `"a b" INTEGER` apart. The members of a map or a tuple have no names.
Column parse_member(std::string_view text) {
  const std::size_t space = find_outermost(text, ' ');
  if (space == std::string_view::npos || text.substr(space).starts_with(" WITH ")) {
    return {.type = {std::string(text)}};
  }
  std::string name(text.substr(0, space));
  if (name.starts_with('"')) name = absl::StrReplaceAll(name.substr(1, name.size() - 2), {{"\"\"", "\""}});
  return {.name = name, .type = {std::string(text.substr(space + 1))}};
}

// Of STRUCT(...), MAP(...) or UNION(...).
std::vector<Column> members(const Type& type) {
  std::string_view rest = std::string_view(type.name).substr(type.name.find('(') + 1);
  rest.remove_suffix(1);
  std::vector<Column> found;
  while (true) {
    const std::size_t comma = find_outermost(rest, ',');
    found.push_back(parse_member(absl::StripAsciiWhitespace(rest.substr(0, comma))));
    if (comma == std::string_view::npos) return found;
    rest.remove_prefix(comma + 1);
  }
}

bool is_nested(const Type& type) {
  return type.name.ends_with(']') || type.name.starts_with("STRUCT(") || type.name.starts_with("MAP(") ||
         type.name.starts_with("UNION(") || type.name == "VARIANT";
}

std::string json_string(const std::string& text) { return std::format("to_json({})::VARCHAR", text); }

// Dates before the common era keep DuckDB's spelling.
std::string iso_timestamp(const std::string& value) {
  return std::format("replace(replace({}::VARCHAR, ' ', 'T'), 'T(BC)T', ' (BC) ')", value);
}

std::string scalar_text(const std::string& value, const Type& type) {
  if (type == Type::timestamptz()) {
    // Going through the epoch avoids the time zone library, which is many times slower.
    return std::format("CASE WHEN isfinite({0}) THEN {1} || 'Z' ELSE {0}::VARCHAR END", value,
                       iso_timestamp(std::format("make_timestamp(epoch_us({}))", value)));
  }
  if (type.name.starts_with("TIMESTAMP")) return iso_timestamp(value);
  if (type.is_float()) {
    return std::format(
        "CASE WHEN isfinite({0}) THEN {0}::VARCHAR WHEN isnan({0}) THEN 'NaN' "
        "WHEN {0} > 0 THEN 'Infinity' WHEN {0} < 0 THEN '-Infinity' END",
        value);
  }
  // A decimal with no room for whole digits prints as ".5".
  if (type.is_decimal() && type == Type::decimal(type.scale(), type.scale())) {
    return std::format("replace({}::VARCHAR, '.', '0.')", value);
  }
  return value + "::VARCHAR";
}

// DuckDB takes NaN, Infinity and trailing commas for JSON. A document with those becomes a string.
std::string embedded_json(const std::string& value) {
  return std::format(
      R"(CASE WHEN regexp_matches({0}, {1}) AND regexp_matches(regexp_replace({0}, '"(\\.|[^"\\])*"', '0', 'g'), {1}))"
      " THEN {2} ELSE {0} END",
      value + "::VARCHAR", R"('(?i)nan|inf|,\s*[\]}]')", json_string(value + "::VARCHAR"));
}

std::string json(const std::string& value, const Type& type);

std::string json_or_null(const std::string& value, const Type& type) {
  return std::format("coalesce({}, 'null')", json(value, type));
}

std::string enclosed(const std::string& value, std::string_view brackets, const std::string& content) {
  return std::format("CASE WHEN {} IS NOT NULL THEN concat('{}', {}, '{}') END", value, brackets.front(),
                     content, brackets.back());
}

// An inner `item` hides the outer one, which only its list refers to.
std::string each_item(const std::string& list, const std::string& printed_item) {
  return std::format("list_aggregate(list_transform({}, lambda item: {}), 'string_agg', ',')", list,
                     printed_item);
}

std::string json_of_struct(const std::string& value, const std::vector<Column>& fields) {
  const bool named = !fields.front().name.empty();
  std::size_t place = 0;
  return enclosed(value, named ? "{}" : "[]", joined(fields, ", ',', ", [&](const Column& field) {
                    return (named ? json_string(quote_text(field.name)) + ", ':', " : "") +
                           json_or_null(std::format("struct_extract_at({}, {})", value, ++place), field.type);
                  }));
}

std::string json_of_map(const std::string& value, const Type& key, const Type& mapped) {
  const std::string entry = std::format(
      "concat({}, ':', {})", json_string(cell_sql("struct_extract_at(item, 1)", key, CellEncoding::kText)),
      json_or_null("struct_extract_at(item, 2)", mapped));
  return enclosed(value, "{}", each_item(std::format("map_entries({})", value), entry));
}

std::string json_of_union(const std::string& value, const std::vector<Column>& choices) {
  return std::format("coalesce({})", joined(choices, ", ", [&](const Column& choice) {
                       return json(std::format("union_extract({}, {})", value, quote_text(choice.name)),
                                   choice.type);
                     }));
}

std::string json(const std::string& value, const Type& type) {
  const std::string& name = type.name;
  if (name.ends_with(']')) {
    return enclosed(value, "[]", each_item(value, json_or_null("item", {name.substr(0, name.rfind('['))})));
  }
  if (name.starts_with("STRUCT(")) return json_of_struct(value, members(type));
  if (name.starts_with("UNION(")) return json_of_union(value, members(type));
  if (name.starts_with("MAP(")) {
    const std::vector<Column> parts = members(type);
    return json_of_map(value, parts.at(0).type, parts.at(1).type);
  }
  if (name == "JSON") return embedded_json(value);
  if (name == "VARIANT") return embedded_json(value + "::JSON");

  std::string text = scalar_text(value, type);
  if (type.is_integer() || type.is_decimal() || type == Type::boolean() || name == "UHUGEINT" ||
      name == "BIGNUM")
    return text;
  if (type.is_float()) {
    return std::format("CASE WHEN isfinite({0}) THEN {0}::VARCHAR ELSE {1} END", value, json_string(text));
  }
  const bool needs_no_escapes = name.starts_with("TIME") || name == "DATE" || name == "UUID";
  return needs_no_escapes ? std::format(R"(('"' || {} || '"'))", text) : json_string(text);
}

}  // namespace

std::string cell_sql(const std::string& value, const Type& type, CellEncoding encoding) {
  return encoding == CellEncoding::kJson || is_nested(type) ? json(value, type) : scalar_text(value, type);
}

}  // namespace headrace::duckdb
