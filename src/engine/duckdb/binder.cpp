#include "engine/duckdb/binder.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <atomic>
#include <format>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "engine/duckdb/bound_plan.h"
#include "engine/duckdb/printer.h"
#include "plan/delta/follower.h"

namespace headrace::duckdb {
namespace {

using Names = std::set<std::string>;

// DuckDB's own stability flags miss some of these, and count `error` among them.
bool changes_by_itself(const std::string& function, std::size_t arguments) {
  static const Names names{"now",
                           "today",
                           "current_date",
                           "current_localtime",
                           "current_localtimestamp",
                           "get_current_time",
                           "get_current_timestamp",
                           "transaction_timestamp",
                           "random",
                           "uuid",
                           "uuidv4",
                           "uuidv7",
                           "gen_random_uuid",
                           "txid_current",
                           "current_transaction_id",
                           "current_query_id",
                           "current_connection_id",
                           "current_query"};
  return names.contains(function) || (function == "age" && arguments == 1);
}

template <class Visit>
void for_each_object(const Json& part, Visit&& visit) {
  if (part.is_object()) visit(part);
  if (!part.is_structured()) return;
  for (const Json& inner : part) for_each_object(inner, visit);
}

std::string time_dependence_of(const Json& plan) {
  std::string found;
  for_each_object(plan, [&](const Json& part) {
    if (member(part, "type") == "LOGICAL_SAMPLE") found = "a random sample";
    if (member(part, "type") == "BOUND_FUNCTION" &&
        changes_by_itself(part.at("name"), member(part, "children").size())) {
      found = part.at("name").get<std::string>() + "()";
    }
  });
  return found;
}

[[noreturn]] void refuse(const SelectText& select, std::string cause, std::string fix,
                         const Json& position = {}) {
  std::string place = select.file;
  if (!position.is_null()) {
    const auto offset =
        position.is_string() ? std::stoull(position.get<std::string>()) : position.get<std::uint64_t>();
    if (offset <= select.sql.size())
      place += std::format(":{}", 1 + std::ranges::count(select.sql.substr(0, offset), '\n'));
  }
  throw Error(
      {.what = "the model does not bind", .cause = std::move(cause), .fix = std::move(fix), .place = place});
}

[[noreturn]] void refuse_with(const SelectText& select, const Json& error) {
  refuse(select, error.at("error_message"),
         "write one SELECT in DuckDB's dialect, over SOURCE.TABLE and other models by their names",
         member(error, "position"));
}

// DuckDB 1.5.1 hands such a lambda the values of other rows once the lists differ in length.
void refuse_capturing_reduce(const SelectText& select, const Json& part) {
  if (member(part, "type") != "BOUND_FUNCTION" || !part.at("name").get<std::string>().ends_with("reduce"))
    return;
  const bool has_initial = member(member(part, "function_data"), "has_initial") == true;
  if (member(part, "children").size() <= (has_initial ? 2U : 1U)) return;
  refuse(select, "DuckDB computes wrong results for a list_reduce whose lambda reads a column",
         "bring the column into the list with list_transform, and reduce that");
}

// A name inside the query that defines a CTE of that name means the CTE only where that is recursive.
void collect_references(const Json& part, Names ctes, const SelectText& select,
                        std::vector<RelationName>& found) {
  if (!part.is_structured()) return;
  if (part.is_object()) {
    if (member(part, "type") == "RECURSIVE_CTE_NODE")
      ctes.insert(absl::AsciiStrToLower(part.at("cte_name").get<std::string>()));
    for (const Json& cte : member(member(part, "cte_map"), "map")) {
      collect_references(cte.at("value"), ctes, select, found);
      ctes.insert(absl::AsciiStrToLower(cte.at("key").get<std::string>()));
    }
    if (member(part, "type") == "BASE_TABLE") {
      RelationName name{part.value("schema_name", ""), part.at("table_name")};
      const bool is_cte = (name.schema.empty() || name.schema == "recurring") &&
                          ctes.contains(absl::AsciiStrToLower(name.name));
      if (absl::AsciiStrToLower(name.schema) == "main") name.schema.clear();
      if (!part.value("catalog_name", "").empty())
        name.schema = part.value("catalog_name", "") + "." + name.schema;
      if (!is_cte && !std::ranges::contains(found, name)) found.push_back(std::move(name));
    }
    if (member(part, "type") == "TABLE_FUNCTION") {
      static const Names pure{"range",     "generate_series", "unnest",    "json_each",
                              "json_tree", "repeat",          "repeat_row"};
      const std::string function = absl::AsciiStrToLower(part.at("function").value("function_name", ""));
      if (!pure.contains(function)) {
        refuse(select, std::format("it calls {}(), whose changes cannot be followed", function),
               "read only staged tables and other models, by name", member(part, "query_location"));
      }
    }
  }
  for (const auto& [name, inner] : part.items()) {
    if (name != "cte_map") collect_references(inner, ctes, select, found);
  }
}

class DuckBinder final : public Binder {
 public:
  explicit DuckBinder(Instance& instance) : connection_(instance), catalog_(connection_) {}

  std::vector<RelationName> references(const SelectText& select) override {
    if (select.sql.contains('\0')) refuse(select, "it holds a NUL character", "save the file as UTF-8 text");
    const Json parsed = serialized("json_serialize_sql({})", select.sql);
    if (parsed.at("error")) {
      if (parsed.at("error_type") == "parser") refuse_with(select, parsed);
      refuse(select, "it is not a plain SELECT",
             "keep only the SELECT; a PIVOT needs its values listed with IN");
    }
    if (const std::size_t count = parsed.at("statements").size(); count != 1) {
      refuse(select, std::format("it holds {} statements", count), "write exactly one SELECT in the file");
    }
    std::vector<RelationName> found;
    collect_references(parsed.at("statements"), {}, select, found);
    return found;
  }

  void declare(const RelationName& name, const std::vector<Column>& columns,
               const std::vector<std::vector<std::size_t>>& keys) override {
    const std::string list = joined(
        columns, ", ", [](const Column& each) { return quote_name(each.name) + " " + each.type.name; });
    connection_.execute(std::format("CREATE OR REPLACE TABLE {} ({})", catalog_.prepare(name), list));
    keys_[name] = keys;
    columns_[name] = columns;
  }

  BoundSelect bind(const SelectText& select) override {
    const Json bound = serialized("json_serialize_plan({}, optimize := false)", select.sql);
    const bool serializes = bound.is_object() && !bound.at("error");
    if (bound.is_object() && !serializes && member(bound, "position").is_string()) refuse_with(select, bound);
    BoundSelect result{.columns = describe(select),
                       .why_no_plan = "it uses a form that the planner does not know"};
    if (!serializes) {
      result.time_dependence = named_time_dependence(select);
      return result;
    }
    result.time_dependence = time_dependence_of(bound);
    for_each_object(bound, [&](const Json& part) {
      refuse_row_ids(select, part);
      refuse_capturing_reduce(select, part);
    });
    try {
      result.plan = read_plan(bound.at("plans").at(0), result.columns, keys_);
      result.why_no_plan.clear();
    } catch (const UnknownForm& form) {
      result.why_no_plan = std::format("it uses {}", form.what());
    }
    return result;
  }

  std::string spell(const plan::Plan& plan) override {
    const plan::Plan over_nothing = plan::transform(plan, [](const plan::Plan& node) {
      const auto* scan = node->as<plan::RelationScan>();
      if (scan == nullptr) return node;
      // Names the relation and its columns in the text, without needing the relation to exist.
      const std::string name = scan->relation.text() + joined(scan->columns, "", [](std::size_t place) {
                                 return std::format(" {}", place);
                               });
      return plan::filter(plan::or_empty(nullptr, node->fields),
                          {plan::is_null(plan::literal(name, Type::text()))});
    });
    std::string sql = print_select(over_nothing);
    (void)connection_.texts("SELECT column_name FROM (DESCRIBE " + sql + ")");
    return sql;
  }

 private:
  Json serialized(std::format_string<std::string> call, const std::string& sql) {
    const std::string text =
        connection_.texts(std::format("SELECT CAST({} AS VARCHAR)", std::format(call, quote_text(sql))))
            .at(0)
            .at(0);
    // A constant such as infinity makes the text invalid JSON.
    return Json::parse(text, nullptr, /*allow_exceptions=*/false);
  }

  std::string named_time_dependence(const SelectText& select) {
    static const Names keywords{"current_date", "current_time", "current_timestamp", "localtime",
                                "localtimestamp"};
    std::string found;
    for_each_object(serialized("json_serialize_sql({})", select.sql), [&](const Json& part) {
      const Json& column = member(part, "column_names");
      const Json& function = member(part, "function_name");
      if (column.size() == 1 && keywords.contains(absl::AsciiStrToLower(column[0].get<std::string>())))
        found = column[0];
      if (function.is_string() && changes_by_itself(function, member(part, "children").size()))
        found = function.get<std::string>() + "()";
    });
    return found;
  }

  void refuse_row_ids(const SelectText& select, const Json& part) const {
    if (member(part, "type") != "BOUND_REF" || member(part, "alias") != "rowid") return;
    for (const auto& [name, columns] : columns_) {
      if (std::ranges::contains(columns, "rowid", &Column::name)) return;
    }
    refuse(select, "it reads rowid, which staged tables and models do not have",
           "use the table's key instead");
  }

  std::vector<Column> describe(const SelectText& select) {
    std::vector<Column> columns;
    try {
      // Through a table, so that the types are ones that can be stored and the names are unique.
      const std::string probe = catalog_.prepare({.name = "_headrace_probe"});
      connection_.execute(
          std::format("CREATE OR REPLACE TABLE {} AS FROM {} LIMIT 0", probe, as_subquery(select.sql)));
      for (auto& row :
           connection_.texts(std::format("SELECT column_name, column_type FROM (DESCRIBE {})", probe))) {
        columns.push_back({std::move(row[0]), {std::move(row[1])}});
      }
    } catch (const Error& error) {
      const std::string& message = error.problem().cause;
      refuse_with(select, {{"error_message", message.substr(0, message.find("\n\nLINE"))}});
    }
    return columns;
  }

  Connection connection_;
  SideCatalog catalog_;
  DeclaredKeys keys_;
  std::map<RelationName, std::vector<Column>> columns_;
};

}  // namespace

SideCatalog::SideCatalog(Connection& connection) : connection_(&connection) {
  static std::atomic<int> made{0};
  name_ = std::format("_headrace_side_{}", ++made);
  connection.execute(std::format("ATTACH ':memory:' AS {}", name_));
  connection.execute("USE " + name_);
  define_as_of(connection);
}

SideCatalog::~SideCatalog() {
  try {
    connection_->execute(std::format("USE {}", kWarehouseCatalog));
    connection_->execute("DETACH " + name_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it holds no rows, and goes with the instance.
  }
}

std::string SideCatalog::prepare(const RelationName& name) {
  const std::string schema = name_ + "." + quote_name(name.schema.empty() ? "main" : name.schema);
  if (!name.schema.empty()) connection_->execute("CREATE SCHEMA IF NOT EXISTS " + schema);
  return schema + "." + quote_name(name.name);
}

void define_as_of(Connection& connection) {
  connection.execute(
      "CREATE MACRO IF NOT EXISTS as_of(d, t) AS t IS NOT NULL "
      "AND (struct_extract(d, 'version') = 1 OR struct_extract(d, 'valid_from') <= t) "
      "AND (struct_extract(d, 'valid_to') IS NULL OR t < struct_extract(d, 'valid_to'))");
}

// query() parses the text itself, so that comments and a semicolon need no care here.
std::string as_subquery(const std::string& sql) { return std::format("query({})", quote_text(sql)); }

std::unique_ptr<Binder> make_binder(Instance& instance) { return std::make_unique<DuckBinder>(instance); }

}  // namespace headrace::duckdb
