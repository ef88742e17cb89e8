#include "store/catalog.h"

#include <algorithm>
#include <format>
#include <nlohmann/json.hpp>

template <>
struct nlohmann::adl_serializer<std::chrono::seconds> {
  static void to_json(json& out, std::chrono::seconds value) { out = value.count(); }
  static void from_json(const json& in, std::chrono::seconds& value) {
    value = std::chrono::seconds(in.get<std::int64_t>());
  }
};

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional<T>(in.get<T>());
  }
};

namespace headrace {

// These names are the stored format.
// NOLINTBEGIN(misc-use-internal-linkage): found by argument-dependent lookup.
namespace plan {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HistoryCounters, last_id, clock)
}
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Type, name)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Column, name, type)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RelationName, schema, name)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Table, name, columns, key, fingerprint, hollow, query, inputs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Position, offset, clock, origin)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Problem, what, cause, fix, place)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ModelSettings, name, file, sql, key, history, overwrite, refresh, every,
                                   place)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RelationRecord, number, columns, key)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Stop, problem, own, at)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SourceRecord, identity, home, position, kept_since)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TableCopy, table, relation, joins_at)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TableRecord, source, current, fresh, stop)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ModelRecord, settings, signature, relations, archives, sources, counters,
                                   computed_at, stop)
// NOLINTEND(misc-use-internal-linkage)

namespace {

using nlohmann::json;
using plan::Exprs;
using plan::Plan;

constexpr const char* kCatalogTable = "catalog";
constexpr const char* kGapsTable = "gaps";

plan::Expr text(std::string value) { return plan::literal(std::move(value), Type::text()); }

plan::Fields entry_fields() {
  return {plan::field("kind", Type::text()), plan::field("name", Type::text()),
          plan::field("record", Type::text())};
}

Plan scan_catalog() {
  return plan::make(
      plan::TableScan{.table = {.name = {.name = kCatalogTable}}, .columns = {"kind", "name", "record"}},
      entry_fields());
}

std::string dumped(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

void insert(Session& session, const char* table, const std::vector<Exprs>& rows) {
  if (!rows.empty()) session.insert(table, plan::make(plan::Values{rows}, plan::fields_like(rows.front())));
}

template <class Name, class Record>
void apply(const std::map<Name, std::optional<Record>>& edits, std::map<Name, Record>& records) {
  for (const auto& [name, record] : edits) {
    if (record) {
      records.insert_or_assign(name, *record);
    } else {
      records.erase(name);
    }
  }
}

void create_catalog(Session& session) {
  Transaction transaction(session);
  session.create_table(kCatalogTable,
                       {{"kind", Type::text()}, {"name", Type::text()}, {"record", Type::text()}});
  session.create_table(kGapsTable, {{"relation", Type::text()},
                                    {"gap_from", Type::timestamptz()},
                                    {"gap_to", Type::timestamptz()},
                                    {"reason", Type::text()}});
  insert(session, kCatalogTable, {{text("format"), text(dumped("version")), text(dumped(kFormatVersion))}});
  transaction.commit();
}

}  // namespace

void CatalogEdit::apply_to(Catalog& catalog) const {
  apply(sources, catalog.sources);
  apply(tables, catalog.tables);
  apply(models, catalog.models);
}

Catalog read_catalog(Session& session, bool create) {
  Catalog catalog;
  if (!std::ranges::contains(session.tables(), kCatalogTable)) {
    if (create) create_catalog(session);
    return catalog;
  }
  const auto entries = session.texts(scan_catalog());
  for (const auto& entry : entries) {
    if (entry[0] != "format" || entry[2] == dumped(kFormatVersion)) continue;
    throw Error({.what = "cannot open the warehouse",
                 .cause = std::format("it has format version {}, and this program knows version {}", entry[2],
                                      kFormatVersion),
                 .fix = "upgrade headrace"});
  }
  for (const auto& entry : entries) {
    const json name = json::parse(entry[1]);
    const json record = json::parse(entry[2]);
    if (entry[0] == "source") catalog.sources.emplace(name, record);
    if (entry[0] == "table") catalog.tables.emplace(name, record);
    if (entry[0] == "model") catalog.models.emplace(name, record);
  }
  return catalog;
}

void write_catalog(Session& session, const CatalogEdit& edit) {
  const Plan scan = scan_catalog();
  std::vector<Exprs> entries;
  Exprs replaced;
  const auto add = [&](const char* kind, const auto& records) {
    Exprs names{scan->fields[1]};
    for (const auto& [name, record] : records) {
      names.push_back(text(dumped(name)));
      if (record) entries.push_back({text(kind), names.back(), text(dumped(*record))});
    }
    if (records.empty()) return;
    replaced.push_back(plan::all_of(
        {plan::equal(scan->fields[0], text(kind)), {plan::Expr::Kind::kIn, Type::boolean(), "", names}}));
  };
  add("source", edit.sources);
  add("table", edit.tables);
  add("model", edit.models);
  if (!replaced.empty()) session.remove(scan, nullptr, {plan::any_of(replaced)});
  insert(session, kCatalogTable, entries);

  std::vector<Exprs> gaps;
  gaps.reserve(edit.gaps.size());
  const auto instant = [](Micros time) { return plan::literal(iso_8601(time), Type::timestamptz()); };
  for (const GapRecord& gap : edit.gaps)
    gaps.push_back({text(gap.relation), instant(gap.from), instant(gap.to), text(gap.reason)});
  insert(session, kGapsTable, gaps);
}

}  // namespace headrace
