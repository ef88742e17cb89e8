#include "capture/postgres/table_plan.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <format>
#include <utility>

#include "base/text.h"
#include "capture/selection.h"

namespace headrace::postgres {
namespace {

using Generated = CatalogColumn::Generated;
constexpr int kPublishesGeneratedColumns = 18;

std::string full_identity_sql(const std::vector<const CatalogRelation*>& relations) {
  return joined(relations, " ", [](const CatalogRelation* relation) {
    return std::format("ALTER TABLE {} REPLICA IDENTITY FULL;", relation->sql_name);
  });
}

// Each step returns what stands in the way, if anything does.
class Planner {
 public:
  Planner(const SourceSettings& source, const Catalog& catalog, const CatalogTable& table)
      : source_(source),
        catalog_(catalog),
        table_(table),
        plan_{.name = staged_name(source, table.name),
              .settings_name = table.name.text(),
              .partitioned = table.is_partitioned(),
              .hollow = !source.stage} {}

  [[nodiscard]] std::optional<Problem> hazard() const {
    return check_identity().or_else([&] { return check_sendable(); });
  }

  std::expected<TablePlan, Problem> plan() && {
    const bool by_log = source_.capture == Capture::kLog;
    auto problem = check_kind()
                       .or_else([&] { return by_log ? hazard() : check_sendable(); })
                       .or_else([&] { return plan_columns(); })
                       .or_else([&] { return check_access(); })
                       .or_else([&] { return by_log ? plan_key() : std::nullopt; });
    if (problem) return std::unexpected(std::move(*problem));
    if (!by_log) take_primary_key();
    take_fingerprint();
    if (source_.capture == Capture::kStandby) {
      plan_.columns.push_back(
          {.name = std::string(kBlockColumn), .type = Type::bigint(), .codec = Codec::kInt64});
    }
    return std::move(plan_);
  }

 private:
  [[nodiscard]] std::optional<Problem> refusal(std::string cause, std::string fix) const {
    return cannot_follow(source_, plan_.name, std::move(cause), std::move(fix));
  }

  [[nodiscard]] std::string exclusion(const CatalogColumn& column) const {
    return std::format("add \"{}.{}\" to the source's exclude_columns", plan_.settings_name, column.name);
  }

  [[nodiscard]] std::string subject(const CatalogRelation& relation) const {
    return relation.oid == table_.oid ? "it" : std::format("its partition {}", relation.sql_name);
  }

  [[nodiscard]] std::optional<Problem> check_kind() const {
    if (table_.is_partition) return refusal("it is a partition", "follow the table that it is a part of");
    if (source_.capture == Capture::kSnapshot) return std::nullopt;
    for (const CatalogRelation* leaf : table_.leaves()) {
      if (leaf->kind != 'r') {
        return refusal(
            std::format("{} is a view or a foreign table, whose changes are not logged", subject(*leaf)),
            "follow the tables behind it, and write the view as a model");
      }
      if (!leaf->logged) {
        return refusal(std::format("{} is unlogged", subject(*leaf)),
                       std::format("ALTER TABLE {} SET LOGGED;", leaf->sql_name));
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Problem> check_identity() const {
    auto lacking = table_.leaves();
    if (lacking.empty() && table_.primary_key.empty()) lacking.push_back(&table_);
    std::erase_if(lacking, [](const auto* leaf) { return leaf->full_identity || !leaf->identity.empty(); });
    if (!lacking.empty()) {
      return refusal(
          std::format("{} has no replica identity (such as a primary key that is not deferrable), so "
                      "publishing it would make the application's updates and deletes fail",
                      subject(*lacking.front())),
          full_identity_sql(lacking));
    }
    if (catalog_.version < kPublishesGeneratedColumns) return std::nullopt;
    for (const CatalogRelation* leaf : table_.leaves()) {
      for (const CatalogColumn& column : table_.columns) {
        if (column.generated == Generated::kVirtual && leaf->full_identity) {
          return refusal(std::format("its replica identity includes the virtual column {}, so publishing it "
                                     "would make the application's updates and deletes fail",
                                     quote_name(column.name)),
                         std::format("give it a primary key, then ALTER TABLE {} REPLICA IDENTITY DEFAULT;",
                                     leaf->sql_name));
        }
      }
    }
    return std::nullopt;
  }

  // The server falls back to text for a type without a binary form, but not for one made of such a type.
  [[nodiscard]] std::optional<Problem> check_sendable() const {
    const auto is_binary = [&](Oid type) { return catalog_.types.at(type).has_binary_form; };
    for (const CatalogColumn& column : table_.columns) {
      if (is_binary(column.type) && !std::ranges::all_of(catalog_.closure(column.type), is_binary)) {
        return refusal(
            std::format("the server cannot send column {}, whose type has a part without a binary form",
                        quote_name(column.name)),
            "change the column's type, or add the table to the source's exclude_tables");
      }
    }
    return std::nullopt;
  }

  std::optional<Problem> plan_columns() {
    std::set<std::string> folded_names;
    for (const CatalogColumn& column : table_.columns) {
      if (is_excluded(source_, table_.name, column.name)) continue;
      const std::string name = quote_name(column.name);
      if (source_.capture == Capture::kLog &&
          (column.generated == Generated::kVirtual ||
           (column.generated == Generated::kStored && catalog_.version < kPublishesGeneratedColumns))) {
        return refusal(std::format("this server does not log the generated column {}", name),
                       exclusion(column) + ", and compute it in a model");
      }
      if (!folded_names.insert(absl::AsciiStrToLower(column.name)).second) {
        return refusal(
            std::format("column {} differs from another only in case, which the warehouse ignores", name),
            exclusion(column));
      }
      const auto wanted = wanted_type(source_, table_.name, column.name);
      auto planned = plan_column(catalog_, column, wanted);
      if (!planned) {
        return refusal(std::format("`types` asks for column {} as {}", name, wanted.value_or("")),
                       "use VARCHAR, or for a numeric column DOUBLE or DECIMAL(p,s) with p up to 38");
      }
      plan_.columns.push_back(std::move(*planned));
      staged_.push_back(&column);
    }
    if (staged_.empty()) return refusal("it has no column to stage", "add it to the source's exclude_tables");
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Problem> check_access() const {
    std::vector<std::string> grants;
    if (!table_.schema_usable) {
      grants.push_back(
          std::format("GRANT USAGE ON SCHEMA {} TO {};", quote_name(table_.name.schema), catalog_.role));
    }
    if (!std::ranges::all_of(staged_, &CatalogColumn::readable)) {
      grants.push_back(std::format("GRANT SELECT ON {} TO {};", table_.sql_name, catalog_.role));
    }
    for (const CatalogRelation* leaf : table_.leaves()) {
      // Blocks are read from the partitions themselves.
      if (source_.capture != Capture::kStandby || leaf == &table_ || leaf->readable) continue;
      grants.push_back(std::format("GRANT SELECT ON {} TO {};", leaf->sql_name, catalog_.role));
    }
    if (!grants.empty()) {
      return refusal(std::format("role {} lacks the privilege to read it", catalog_.role),
                     joined(grants, " "));
    }
    if (table_.hides_rows) {
      return refusal(std::format("row-level security could hide rows from role {}", catalog_.role),
                     std::format("ALTER ROLE {} BYPASSRLS;", catalog_.role));
    }
    return std::nullopt;
  }

  // Only an index of the table itself is unique over all partitions, and each partition logs what its
  // own identity says.
  std::optional<Problem> plan_key() {
    auto keyed = table_.leaves();
    if (keyed.empty()) keyed.push_back(&table_);
    std::erase_if(keyed, [](const CatalogRelation* leaf) { return leaf->full_identity; });
    if (keyed.empty()) return std::nullopt;
    const auto is_logged = [&](const std::set<std::string>& key) {
      return !key.empty() && std::ranges::all_of(keyed, [&](const CatalogRelation* leaf) {
        return std::ranges::includes(leaf->identity, key);
      });
    };
    const auto& key = is_logged(table_.identity) ? table_.identity : table_.primary_key;
    if (!is_logged(key)) {
      return refusal("its partitions' replica identities are not a key of the whole table",
                     full_identity_sql(keyed));
    }
    for (const std::string& name : key) {
      const auto column = std::ranges::find(plan_.columns, name, &ColumnPlan::name);
      if (column == plan_.columns.end() || column->codec == Codec::kNumericAsDouble) {
        return refusal(std::format("column {} identifies its rows, but is excluded or staged as DOUBLE",
                                   quote_name(name)),
                       "stage it exactly, or " + full_identity_sql(keyed));
      }
      plan_.key.push_back(static_cast<std::size_t>(column - plan_.columns.begin()));
    }
    std::ranges::sort(plan_.key);
    return std::nullopt;
  }

  // A comparison needs no key, but models are quicker with one.
  void take_primary_key() {
    for (std::size_t place = 0; place < plan_.columns.size(); ++place) {
      const ColumnPlan& column = plan_.columns[place];
      if (table_.primary_key.contains(column.name) && column.codec != Codec::kNumericAsDouble)
        plan_.key.push_back(place);
    }
    if (plan_.key.size() < table_.primary_key.size()) plan_.key.clear();
  }

  void take_fingerprint() {
    Fingerprint& print = plan_.fingerprint;
    std::string shape = absl::StrJoin(plan_.key, ",");
    std::string writers;
    for (std::size_t i = 0; i < staged_.size(); ++i) {
      const CatalogColumn& column = *staged_[i];
      shape += std::format(";{} {} {} {}", column.number, quote_name(column.name), plan_.columns[i].type.name,
                           plan_.columns[i].scale_from_data);
      writers += column.written_by + ";";
      for (const Oid oid : catalog_.closure(column.type)) {
        const CatalogType& type = catalog_.types.at(oid);
        shape += std::format(" {}({})", oid, type.field_numbers);
        for (const auto& [label_oid, label] : type.labels) print.labels[label_oid] = digest(label);
      }
    }
    print.table = table_.oid;
    print.shape = digest(shape);
    print.writers = digest(writers);
    print.membership = table_.membership;
    print.storage[table_.oid] = {.file = table_.file};
    for (const CatalogRelation& partition : table_.partitions) {
      print.storage[partition.oid] = {.file = partition.file, .attached_by = partition.attached_by};
    }
  }

  const SourceSettings& source_;
  const Catalog& catalog_;
  const CatalogTable& table_;
  TablePlan plan_;
  std::vector<const CatalogColumn*> staged_;
};

}  // namespace

Table TablePlan::table() const {
  Table staged{.name = name, .key = key, .fingerprint = fingerprint.text(), .hollow = hollow};
  for (const ColumnPlan& column : columns)
    staged.columns.push_back({.name = column.name, .type = column.type});
  return staged;
}

bool TablePlan::adopt(const Table& staged) {
  if (staged.columns.size() != columns.size()) return false;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const Type& type = staged.columns[i].type;
    if (columns[i].scale_from_data) {
      columns[i].set_decimal(kDecimalDigits, (type.is_list() ? type.element() : type).scale());
    }
  }
  return table().columns == staged.columns && key == staged.key && hollow == staged.hollow;
}

std::expected<TablePlan, Problem> plan_table(const SourceSettings& source, const Catalog& catalog,
                                             const CatalogTable& table) {
  return Planner(source, catalog, table).plan();
}

std::optional<Problem> publishing_hazard(const SourceSettings& source, const Catalog& catalog,
                                         const CatalogTable& table) {
  return Planner(source, catalog, table).hazard();
}

}  // namespace headrace::postgres
