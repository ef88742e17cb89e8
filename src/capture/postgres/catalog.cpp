#include "capture/postgres/catalog.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <format>
#include <utility>

namespace headrace::postgres {
namespace {

std::string qualified(const std::string& schema, const std::string& name) {
  return quote_name(schema) + "." + quote_name(name);
}

// pg_partition_tree would lock every partition.
void read_relations(Connection& connection, const std::string& publication, const std::set<Oid>& tables,
                    Catalog& catalog) {
  const Rows rows = connection.query(std::format(
      R"(WITH RECURSIVE tree(root, member, attached_by) AS (SELECT t, t, '' FROM unnest({}) t
        UNION ALL
        SELECT root, inhrelid, i.xmin::text FROM tree JOIN pg_inherits i ON inhparent = member
        WHERE (SELECT relispartition FROM pg_class WHERE oid = inhrelid))
      SELECT root, c.oid, nspname, relname, relkind, relpersistence = 'p', relreplident = 'f', relfilenode,
        c.xmin, attached_by, relispartition, has_schema_privilege(n.oid, 'USAGE'),
        pg_has_role(relowner, 'USAGE'), row_security_active(c.oid),
        (SELECT r.oid || '.' || p.xmin FROM pg_publication p JOIN pg_publication_rel r ON prpubid = p.oid
         WHERE pubname = {} AND prrelid = c.oid),
        quote_ident(current_user), has_any_column_privilege(c.oid, 'SELECT')
      FROM tree JOIN pg_class c ON c.oid = member JOIN pg_namespace n ON n.oid = relnamespace
      ORDER BY root <> c.oid, c.oid)",
      oid_array(tables), quote_text(publication)));
  for (const Row& row : rows) {
    CatalogRelation relation{.oid = row.oid(1),
                             .sql_name = qualified(row.text(2), row.text(3)),
                             .kind = row.text(4).at(0),
                             .logged = row.flag(5),
                             .readable = row.flag(16),
                             .full_identity = row.flag(6),
                             .file = row.oid(7),
                             .written_by = row.text(8),
                             .attached_by = row.text(9)};
    CatalogTable& table = catalog.tables[row.oid(0)];
    if (relation.oid != row.oid(0)) {
      table.partitions.push_back(std::move(relation));
      continue;
    }
    static_cast<CatalogRelation&>(table) = std::move(relation);
    table.name = {row.text(2), row.text(3)};
    table.is_partition = row.flag(10);
    table.schema_usable = row.flag(11);
    table.owned = row.flag(12);
    table.hides_rows = row.flag(13);
    table.membership = row.text(14);
    catalog.role = row.text(15);
  }
}

// The server uses no index as an identity that is deferrable or invalid.
void read_keys(Connection& connection, Catalog& catalog) {
  std::multimap<Oid, CatalogRelation*> relations;
  std::set<Oid> oids;
  for (auto& [oid, table] : catalog.tables) {
    relations.emplace(oid, &table);
    for (CatalogRelation& partition : table.partitions) relations.emplace(partition.oid, &partition);
  }
  for (const auto& entry : relations) oids.insert(entry.first);
  const Rows rows = connection.query(std::format(
      R"(SELECT indrelid, (SELECT attname FROM pg_attribute WHERE attrelid = indrelid AND attnum = number),
        indisprimary, (SELECT relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident
                       FROM pg_class WHERE oid = indrelid)
      FROM pg_index, unnest(indkey[0:indnkeyatts - 1]) number
      WHERE indrelid = ANY ({}) AND (indisprimary OR indisreplident) AND indimmediate AND indisvalid)",
      oid_array(oids)));
  for (const Row& row : rows) {
    for (auto [entry, end] = relations.equal_range(row.oid(0)); entry != end; ++entry) {
      if (row.flag(2)) entry->second->primary_key.insert(row.text(1));
      if (row.flag(3)) entry->second->identity.insert(row.text(1));
    }
  }
}

// Returns the columns' types.
std::set<Oid> read_columns(Connection& connection, const std::set<Oid>& tables, Catalog& catalog) {
  const Rows rows = connection.query(std::format(
      R"(SELECT attrelid, attnum, attname, atttypid, atttypmod, attgenerated,
        has_column_privilege(attrelid, attnum, 'SELECT'), xmin
      FROM pg_attribute WHERE attrelid = ANY ({}) AND attnum > 0 AND NOT attisdropped ORDER BY 1, 2)",
      oid_array(tables)));
  std::set<Oid> types;
  for (const Row& row : rows) {
    catalog.tables.at(row.oid(0))
        .columns.push_back({.number = static_cast<int>(row.number(1)),
                            .name = row.text(2),
                            .type = row.oid(3),
                            .modifier = static_cast<int>(row.number(4)),
                            .generated = static_cast<CatalogColumn::Generated>(row.text(5)[0]),
                            .readable = row.flag(6),
                            .written_by = row.text(7)});
    types.insert(row.oid(3));
  }
  return types;
}

CatalogType::Kind kind_of(const std::string& word) {
  if (word == "array") return CatalogType::Kind::kArray;
  if (word == "d") return CatalogType::Kind::kDomain;
  if (word == "e") return CatalogType::Kind::kEnum;
  return word == "text" ? CatalogType::Kind::kText : CatalogType::Kind::kOther;
}

// Returns the parts that are not known yet.
std::set<Oid> read_types(Connection& connection, const std::set<Oid>& types, Catalog& catalog) {
  const Rows rows = connection.query(std::format(
      R"(SELECT oid, CASE WHEN typinput = 'array_in'::regproc THEN 'array'
          WHEN typtype = 'b' AND (SELECT prosrc FROM pg_proc WHERE oid = typsend) = 'textsend' THEN 'text'
          ELSE typtype::text END,
        typsend <> 0, typtypmod, typrelid,
        CASE WHEN typinput = 'array_in'::regproc THEN typelem::text WHEN typtype = 'd' THEN typbasetype::text
          WHEN typtype IN ('r', 'm') THEN
            (SELECT rngsubtype::text FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid))
          ELSE fields.types END,
        fields.numbers
      FROM pg_type t, LATERAL (SELECT string_agg(atttypid::text, ' ' ORDER BY attnum) AS types,
          string_agg(attnum::text, ' ' ORDER BY attnum) AS numbers
        FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped) fields
      WHERE oid = ANY ({}))",
      oid_array(types)));
  std::set<Oid> parts;
  for (const Row& row : rows) {
    CatalogType& type = catalog.types[row.oid(0)] = {.kind = kind_of(row.text(1)),
                                                     .has_binary_form = row.flag(2),
                                                     .modifier = static_cast<int>(row.number(3)),
                                                     .relation = row.oid(4),
                                                     .field_numbers = row.text(6)};
    const Row listed{.texts = absl::StrSplit(row.text(5), ' ', absl::SkipEmpty())};
    for (std::size_t i = 0; i < listed.texts.size(); ++i) type.parts.push_back(listed.oid(i));
    parts.insert(type.parts.begin(), type.parts.end());
  }
  std::erase_if(parts, [&](Oid part) { return catalog.types.contains(part); });
  return parts;
}

void read_labels(Connection& connection, Catalog& catalog) {
  std::set<Oid> enums;
  for (const auto& [oid, type] : catalog.types) {
    if (type.kind == CatalogType::Kind::kEnum) enums.insert(oid);
  }
  if (enums.empty()) return;
  for (const Row& row : connection.query(std::format(
           "SELECT enumtypid, oid, enumlabel FROM pg_enum WHERE enumtypid = ANY ({})", oid_array(enums)))) {
    catalog.types.at(row.oid(0)).labels[row.oid(1)] = row.text(2);
  }
}

}  // namespace

std::vector<const CatalogRelation*> CatalogTable::leaves() const {
  if (!is_partitioned()) return {this};
  std::vector<const CatalogRelation*> found;
  for (const CatalogRelation& partition : partitions) {
    if (!partition.is_partitioned()) found.push_back(&partition);
  }
  return found;
}

const CatalogTable* Catalog::find(Oid table) const {
  const auto found = tables.find(table);
  return found == tables.end() ? nullptr : &found->second;
}

std::set<Oid> Catalog::closure(Oid type) const {
  std::set<Oid> found;
  for (std::vector<Oid> open{type}; !open.empty();) {
    const Oid next = open.back();
    open.pop_back();
    const auto& parts = types.at(next).parts;
    if (found.insert(next).second) open.insert(open.end(), parts.begin(), parts.end());
  }
  return found;
}

NameIndex::NameIndex(const SourceSettings& source, const std::vector<Listed>& listed) {
  for (const Listed& relation : listed) oids_[staged_name(source, relation.name)] = relation.oid;
}

Oid NameIndex::find(const RelationName& name) const {
  const auto found = oids_.find(name);
  return found == oids_.end() ? 0 : found->second;
}

std::set<Oid> chosen_tables(const SourceSettings& source, const std::vector<Listed>& listed) {
  std::set<Oid> chosen;
  for (const Listed& relation : listed) {
    if (is_chosen(source, relation.name, relation.is_table)) chosen.insert(relation.oid);
  }
  return chosen;
}

std::vector<Listed> list_relations(Connection& connection, const std::string& publication) {
  const Rows rows = connection.query(std::format(
      R"(SELECT c.oid, nspname, relname, relkind IN ('r', 'p') AND NOT relispartition,
        c.oid IN (SELECT prrelid FROM pg_publication_rel
                  WHERE prpubid = (SELECT oid FROM pg_publication WHERE pubname = {}))
      FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT starts_with(nspname, 'pg_')
        AND nspname <> 'information_schema' ORDER BY c.oid)",
      quote_text(publication)));
  std::vector<Listed> listed;
  for (const Row& row : rows) {
    listed.push_back({.oid = row.oid(0),
                      .name = {row.text(1), row.text(2)},
                      .is_table = row.flag(3),
                      .published = row.flag(4)});
  }
  return listed;
}

Catalog read_catalog_in_transaction(Connection& connection, const std::string& publication,
                                    const std::set<Oid>& tables) {
  Catalog catalog{.version = connection.version()};
  read_relations(connection, publication, tables, catalog);
  read_keys(connection, catalog);
  std::set<Oid> types = read_columns(connection, tables, catalog);
  while (!types.empty()) types = read_types(connection, types, catalog);
  read_labels(connection, catalog);
  return catalog;
}

Catalog read_catalog(Connection& connection, const std::string& publication, const std::set<Oid>& tables) {
  connection.query(kBeginReading);
  Catalog catalog = read_catalog_in_transaction(connection, publication, tables);
  connection.query("COMMIT");
  return catalog;
}

std::string oid_array(const std::set<Oid>& oids) {
  return std::format("'{{{}}}'::oid[]", absl::StrJoin(oids, ","));
}

}  // namespace headrace::postgres
