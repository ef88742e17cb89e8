#include "capture/files/sheet.h"

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/substitute.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <format>
#include <ranges>
#include <regex>

#include "base/log.h"
#include "base/text.h"
#include "capture/files/csv_layout.h"
#include "capture/files/spellings.h"

namespace headrace::files {
namespace {

constexpr int kHeadLines = 200;

// DuckDB takes a path for a pattern.
std::string path_text(const Drop& drop) {
  return quote_text(absl::StrReplaceAll(drop.path.string(), {{"[", "[[]"}, {"*", "[*]"}, {"?", "[?]"}}));
}

std::optional<Type> staged_twin(const Type& type) {
  constexpr auto kKept =
      std::to_array<std::string_view>({"BOOLEAN", "DATE", "TIME", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE",
                                       "INTERVAL", "BLOB", "UUID", "VARCHAR"});
  if (type.is_list())
    return staged_twin(type.element()) == type.element() ? std::optional(type) : std::nullopt;
  if (type.name == "TIMESTAMP_S" || type.name == "TIMESTAMP_MS" || type.name == "TIMESTAMP_NS")
    return Type{"TIMESTAMP"};
  return type.is_integer() || type.is_decimal() || type.is_float() || std::ranges::contains(kKept, type.name)
             ? std::optional(type)
             : std::nullopt;
}

// DuckDB makes up a name for a key that it cannot tell from another, and would then find no value for it.
void require_json_key(duckdb::Connection& connection, const std::string& reader, const std::string& name) {
  if (!std::regex_match(name, std::regex(R"(.*_\d+|C\d+)"))) return;
  const std::string select = std::format(
      "SELECT '' FROM {}, records = true, columns = {{{}: 'VARCHAR'}}) WHERE {} IS NOT NULL LIMIT 1", reader,
      quote_text(name), quote_name(name));
  if (connection.texts(select).empty())
    throw Error({.cause = "it has an empty key, or keys that differ only in case",
                 .fix = "give each key one spelling"});
}

// DuckDB goes on to quote the line, which may hold excluded values, and to advise on its own options.
[[noreturn]] void refuse_unreadable(const Drop& drop, const Problem& problem) {
  if (!problem.fix.empty()) refuse(drop, problem.cause, problem.fix);
  if (absl::StrContainsIgnoreCase(problem.cause, "invalid unicode") || problem.cause.contains("encoded")) {
    refuse(drop, "it is not in the source's encoding, which is UTF-8 unless set",
           R"(save it as UTF-8, or give the source encoding = "latin-1" or "utf-16")");
  }
  if (problem.cause.contains("CSV Parser state machine"))
    refuse(drop, "its lines end in different ways, or a quote is out of place", "save it again as CSV");
  const std::string cause = problem.cause.substr(0, problem.cause.find('\n'));
  refuse(drop, std::regex_replace(cause, std::regex(R"(^[\w ]+ Error: |\{.*\} |\[.*\] |\. Try .*)"), ""),
         "replace it by a whole file, or remove it");
}

}  // namespace

bool is_operation(const SourceSettings& source, const SourceName& table, const std::string& column) {
  return source.operation.contains(table.table) &&
         absl::EqualsIgnoreCase(source.operation.at(table.table), column);
}

std::optional<Type> type_of(const std::vector<Column>& columns, const std::string& name) {
  return find_column(columns, name).transform([&](std::size_t place) { return columns[place].type; });
}

Desk::Desk(const SourceSettings& source, const SourceOptions& options) {
  const auto spill = options.state_folder / std::format("spill-{}-{}", getpid(), digest(source.name));
  connection_.execute(
      std::format(R"(SET autoinstall_known_extensions = false; SET autoload_known_extensions = false;
      SET TimeZone = 'UTC'; SET Calendar = 'gregorian'; SET memory_limit = '{}B'; SET temp_directory = {};
      SET enable_external_file_cache = false)",
                  options.memory_bytes, quote_text(spill.string())));
}

// The file as DuckDB reads it.
struct Sheet::Raw {
  struct Field {
    std::string name;
    std::string sql;
    std::optional<Type> type;  // Unset for text that may spell anything.
    bool may_be_number = true;
    std::optional<Type> expected;
  };

  std::string from;
  std::vector<Field> fields;
  char separator = ',';
  bool point_is_sure = true;  // 1.234 cannot be a thousand and more.
};

Sheet::Sheet(Desk& desk, const SourceSettings& source, const SourceName& table, const Drop& drop,
             const std::vector<Column>& known)
    : connection_(&desk.connection()),
      drop_(drop),
      table_(desk.new_name()),
      is_timed_(source.time.contains(table.table)) {
  if (drop.format == Drop::Format::kSpreadsheet)
    refuse(drop, "it is a workbook", "save the sheet as CSV, and remove this file");
  if (drop.size == 0)
    refuse(drop, "it is empty", "remove it; a table with no rows is a file with just its header");
  try {
    load(source, table, known);
  } catch (const Error& error) {
    connection_->execute("DROP TABLE IF EXISTS " + table_);
    if (is_unchanged(drop)) refuse_unreadable(drop, error.problem());
  }
  if (is_unchanged(drop)) return;
  connection_->execute("DROP TABLE IF EXISTS " + table_);
  throw TableError(
      {.what = "cannot apply " + drop.name, .cause = "it changed while it was read", .retry = Retry::kLater});
}

Sheet::~Sheet() {
  try {
    connection_->execute("DROP TABLE " + table_);
  } catch (const Error& error) {
    log::debug("{} stays in memory: {}", drop_.name, error.what());
  }
}

Sheet::Raw Sheet::open_csv(const SourceSettings& source, const std::vector<std::string>& known) {
  const std::string reader = std::format(
      "read_csv({}, auto_detect = false, header = false, hive_partitioning = false, encoding = {}",
      path_text(drop_), quote_text(source.text.encoding));
  std::vector<std::string> lines;
  for (auto& row : connection_->texts(std::format("FROM {}, columns = {{'line': 'VARCHAR'}}, delim = '\x1f', "
                                                  "quote = '', escape = '', strict_mode = false) LIMIT {}",
                                                  reader, kHeadLines))) {
    if (row[0].contains('\0')) throw Error({.what = "cannot read it", .cause = "it is not UTF-8 encoded"});
    lines.push_back(std::move(row[0]));
  }
  const CsvLayout layout = find_layout(std::move(lines), known);
  Raw raw{.separator = layout.separator};
  for (const std::string& name : layout.header) {
    const std::string cell = std::format("f{}", raw.fields.size());
    raw.fields.push_back({name, layout.padded ? std::format("nullif(ltrim({}), '')", cell) : cell});
  }
  const std::string types = joined(std::views::iota(0UZ, raw.fields.size()), ", ",
                                   [](std::size_t place) { return std::format("'f{}': 'VARCHAR'", place); });
  const std::string filled = joined(
      raw.fields, " OR ", [](const Raw::Field& each) { return std::format("trim({}) <> ''", each.sql); });
  raw.from = std::format(
      R"({}, columns = {{{}}}, delim = {}, quote = '"', escape = '"', skip = {}, store_rejects = true, max_line_size = 16000000) WHERE CASE WHEN {} >= '!' THEN true ELSE {} END)",
      reader, types, quote_text({&layout.separator, 1}), layout.rows_before_data, raw.fields.front().sql,
      filled);
  return raw;
}

void Sheet::refuse_ragged_rows() {
  const auto rejects = connection_->texts(R"(SELECT line::VARCHAR, error_type::VARCHAR FROM reject_errors
      WHERE NOT regexp_full_match(csv_line, '[\s,;|"\x1a]*') ORDER BY line LIMIT 1)");
  if (rejects.empty()) return;
  const auto& [line, kind] = std::tie(rejects[0][0], rejects[0][1]);
  if (kind.contains("ENCODING") || kind.contains("UNICODE"))
    throw Error({.what = "cannot read it", .cause = "invalid unicode"});
  const char* fault = kind == "MISSING COLUMNS" ? "has fewer cells than the header"
                                                : "has a quote out of place, or is over 16 MB long";
  throw Error(
      {.cause = std::format("line {} {}", line,
                            kind == "TOO MANY COLUMNS" ? "has more cells than the header" : fault),
       .fix = "correct or remove that line; a value with a separator or a quote needs quotes around it"});
}

// As a row, a total would double every sum.
void Sheet::hold_total() const {
  const std::string is_total = "lower(rtrim(c0, ': ')) IN ('total', 'totals', 'grand total', 'sum')";
  const std::string last = ask({"count(*) - 1"})[0];
  if (ask({"count(*)"}, std::format("rowid = {} AND {}", last, is_total))[0] != "0" &&
      ask({"count(*)"}, is_total)[0] == "1")
    hold(drop_, "its last row looks like a total");
}

Sheet::Raw Sheet::open_typed() {
  const bool is_json = drop_.format == Drop::Format::kJson;
  const std::string reader =
      std::format("read_{}({}, hive_partitioning = false", is_json ? "json" : "parquet", path_text(drop_));
  Raw raw{.from = reader + (is_json ? ", records = true, sample_size = -1, map_inference_threshold = -1, "
                                      "field_appearance_threshold = 0)"
                                    : ")")};
  std::vector<std::string> json_types;
  for (const auto& row :
       connection_->texts(std::format("SELECT column_name, column_type FROM (DESCRIBE FROM {})", raw.from))) {
    const Type type{row[1]};
    const bool is_nested = type.is_list() || type.name.starts_with("STRUCT") || type.name.starts_with("MAP");
    Raw::Field& field = raw.fields.emplace_back(row[0], quote_name(row[0]));
    if (is_json) {
      if (type.name != "JSON" && !type.name.contains("NULL")) require_json_key(*connection_, reader, row[0]);
      // Read as text, a whole number keeps its digits, and a date that DuckDB would guess at is checked.
      json_types.push_back(quote_text(row[0]) + ": 'VARCHAR'");
      field.may_be_number = type != Type::text();
      if (is_nested) field.type = Type::text();
      continue;
    }
    field.type = staged_twin(type).value_or(Type::text());
    if (is_nested && !staged_twin(type)) field.sql = std::format("to_json({})", field.sql);
    if (type.name == "TIMESTAMP_NS") {
      field.sql =
          absl::Substitute("CASE WHEN epoch_ns($0) % 1000 <> 0 THEN error($1) ELSE $0 END", field.sql,
                           quote_text(std::format("column {} has times finer than a microsecond", row[0])));
    }
    field.sql = std::format("CAST({} AS {})", field.sql, field.type->name);
  }
  if (is_json)
    raw.from = std::format("{}, records = true, columns = {{{}}})", reader, joined(json_types, ", "));
  return raw;
}

void Sheet::create(const Raw& raw, const std::vector<std::string>& values) {
  std::size_t count = 0;
  connection_->execute("DROP TABLE IF EXISTS reject_errors; DROP TABLE IF EXISTS reject_scans");
  connection_->execute(std::format(
      "CREATE TABLE {} AS SELECT {} FROM {}", table_,
      joined(values, ", ", [&](const std::string& each) { return std::format("{} AS c{}", each, count++); }),
      raw.from));
}

// Most files spell their values as DuckDB does, and then need no more than the pass that reads them.
bool Sheet::load_plainly(Raw& raw) {
  Raw typed = raw;
  std::vector<std::string> casts;
  std::vector<std::string> values;
  for (Raw::Field& field : typed.fields) {
    const std::string text = std::format("text{}", values.size());
    const std::string cast = std::format("cast{}", values.size());
    casts.push_back(std::format("{} AS {}", field.sql, text));
    if (field.type || !field.expected || field.expected == Type::text()) {
      values.push_back(text);
      continue;
    }
    const auto test = plain_test(*field.expected, text, cast, raw.point_is_sure);
    if (!test) return false;
    casts.push_back(std::format("TRY_CAST({} AS {}) AS {}", field.sql, field.expected->name, cast));
    values.push_back(
        std::format("CASE WHEN {} OR {} IS NULL THEN {} ELSE error('not plain') END", *test, text, cast));
    field.type = field.expected;
  }
  typed.from = std::format("(SELECT {} FROM {})", joined(casts, ", "), raw.from);
  try {
    create(typed, values);
  } catch (const Error&) {
    return false;  // The thorough way finds the cause, if there is one.
  }
  raw = std::move(typed);
  return true;
}

void Sheet::load(const SourceSettings& source, const SourceName& table, const std::vector<Column>& known) {
  std::vector<std::string> names =
      source.keys.contains(table.table) ? source.keys.at(table.table) : std::vector<std::string>{};
  if (names.empty()) std::ranges::transform(known, std::back_inserter(names), &Column::name);
  Raw raw = drop_.format == Drop::Format::kCsv ? open_csv(source, names) : open_typed();
  raw.point_is_sure = !source.text.decimal_comma.value_or(raw.separator == ';');
  std::erase_if(raw.fields, [&](const Raw::Field& each) { return is_excluded(source, table, each.name); });
  std::vector<std::string> values;
  bool all_expected = true;
  for (Raw::Field& field : raw.fields) {
    field.expected =
        declared_type(source, table, field.name).or_else([&] { return type_of(known, field.name); });
    all_expected = all_expected && (field.expected || is_operation(source, table, field.name));
    values.push_back(field.sql);
  }
  if (!all_expected || !load_plainly(raw)) create(raw, values);
  if (drop_.format == Drop::Format::kCsv) {
    refuse_ragged_rows();
    if (raw.fields.size() > 1 && !raw.fields.front().type) hold_total();
  }

  std::vector<TextColumn> texts;
  std::vector<std::size_t> text_places;
  for (std::size_t place = 0; place < raw.fields.size(); ++place) {
    auto& [name, sql, type, may_be_number, expected] = raw.fields[place];
    sql = std::format("c{}", place);
    if (name.empty()) {
      if (ask({"count(*)"}, std::format("trim({}::VARCHAR) <> ''", sql))[0] == "0") continue;
      name = std::format("column{}", place + 1);
      expected = declared_type(source, table, name).or_else([&] { return type_of(known, name); });
    }
    if (is_operation(source, table, name)) {
      operation_ = std::format("lower(trim({}::VARCHAR))", sql);
      continue;
    }
    if (find(name) != nullptr) {
      throw Error({.cause = std::format("it has two columns named {}", quote_name(name)),
                   .fix = "rename one of them"});
    }
    if (!type || (type == Type::text() && expected)) {
      texts.push_back({name, sql, may_be_number, expected});
      text_places.push_back(columns_.size());
    }
    columns_.push_back({name, type, sql});
  }
  const std::vector<TypedColumn> typed =
      read_spellings(*connection_, table_, texts, source.text, raw.separator);
  for (std::size_t i = 0; i < typed.size(); ++i)
    columns_[text_places[i]] = {texts[i].name, typed[i].type, typed[i].sql};
}

std::vector<std::string> Sheet::ask(const std::vector<std::string>& aggregates,
                                    const std::string& condition) const {
  const std::string list = joined(
      aggregates, ", ", [](const std::string& each) { return std::format("CAST({} AS VARCHAR)", each); });
  return connection_->texts(std::format("SELECT {} FROM {} WHERE {}", list, table_, condition)).at(0);
}

void Sheet::refuse_rows(const std::string& condition, std::string_view fault, std::string fix) const {
  const std::string row = ask({"min(rowid) + 1"}, condition)[0];
  if (!row.empty()) refuse(drop_, std::format("row {} of its data has {}", row, fault), std::move(fix));
}

const SheetColumn* Sheet::find(const std::string& name) const {
  const auto found = std::ranges::find_if(
      columns_, [&](const SheetColumn& each) { return absl::EqualsIgnoreCase(each.name, name); });
  return found == columns_.end() ? nullptr : &*found;
}

std::string Sheet::value(const Column& column) const {
  const SheetColumn* own = find(column.name);
  return std::format("CAST({} AS {})", own == nullptr ? "NULL" : own->sql, column.type.name);
}

}  // namespace headrace::files
