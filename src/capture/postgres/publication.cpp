#include "capture/postgres/publication.h"

#include <format>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "capture/postgres/table_plan.h"
#include "capture/selection.h"

namespace headrace::postgres {
namespace {

// Without ONLY, a table's heirs would be published too, whether or not they have an identity.
std::string table_list(const SqlNames& tables) {
  return joined(tables, ", ", [](const auto& table) { return "ONLY " + table.second; });
}

void alter(const Server& server, Connection& connection, const std::string& sql) {
  try {
    connection.query(sql);
  } catch (const ServerError& error) {
    Problem problem = error.problem();
    problem.what = std::format("cannot change the publication of source {}", server.settings().name);
    if (error.is(sqlstate::kNoPrivilege)) problem.fix = sql;
    throw Error(problem);
  }
}

}  // namespace

Publication::Publication(Connection& connection, std::string name)
    : name_(std::move(name)), version_(connection.version()) {
  // to_jsonb reads the columns that only some versions have.
  const Rows rows = connection.query(std::format(
      R"(SELECT has_database_privilege(current_database(), 'CREATE'), p.oid IS NOT NULL,
        pg_has_role(pubowner, 'USAGE'),
        pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot AND NOT puballtables
          AND coalesce(to_jsonb(p) ->> 'pubgencols', 's') = 's',
        prrelid, prrelid::regclass, coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NOT NULL
      FROM (SELECT) one LEFT JOIN pg_publication p ON pubname = {}
        LEFT JOIN pg_publication_rel r ON prpubid = p.oid)",
      quote_text(name_)));
  may_create_ = rows.at(0).flag(0);
  exists_ = rows.at(0).flag(1);
  ours_ = rows.at(0).flag(2);
  right_options_ = rows.at(0).flag(3);
  for (const Row& row : rows) {
    if (row.oid(4) != 0) members_[row.oid(4)] = row.text(5);
    if (row.flag(6)) filtered_.insert(row.oid(4));
  }
}

SqlNames Publication::surplus(const SqlNames& wanted) const {
  SqlNames tables = members_;
  std::erase_if(tables,
                [&](const auto& table) { return wanted.contains(table.first) && carries(table.first); });
  return tables;
}

std::string Publication::create_sql(const SqlNames& tables) const {
  return std::format("{}CREATE PUBLICATION {}{} WITH (publish_via_partition_root = true{});",
                     exists_ ? std::format("DROP PUBLICATION {}; ", name_) : "", name_,
                     tables.empty() ? "" : " FOR TABLE " + table_list(tables),
                     version_ >= 18 ? ", publish_generated_columns = stored" : "");
}

std::string Publication::add_sql(const SqlNames& tables) const {
  SqlNames filtered = tables;
  std::erase_if(filtered, [&](const auto& table) { return !filtered_.contains(table.first); });
  return std::format("{}ALTER PUBLICATION {} ADD TABLE {};",
                     filtered.empty() ? "" : withdraw_sql(name_, filtered) + " ", name_, table_list(tables));
}

std::string withdraw_sql(const std::string& publication, const SqlNames& tables) {
  return std::format("ALTER PUBLICATION {} DROP TABLE {};", publication, table_list(tables));
}

void publish_tables(const Server& server, Connection& connection, const std::vector<RelationName>& names) {
  const std::string& name = server.object_name();
  const NameIndex index(server.settings(), list_relations(connection, name));
  std::set<Oid> oids;
  for (const RelationName& table : names) oids.insert(index.find(table));
  const Catalog catalog = read_catalog(connection, name, oids);
  SqlNames wanted;
  for (const auto& [oid, table] : catalog.tables) {
    if (plan_table(server.settings(), catalog, table)) wanted[oid] = table.sql_name;
  }

  const Publication publication(connection, name);
  if (!publication.has_right_options()) {
    alter(server, connection, publication.create_sql(wanted));
    return;
  }
  SqlNames missing = wanted;
  std::erase_if(missing, [&](const auto& table) { return publication.carries(table.first); });
  SqlNames surplus = publication.surplus(wanted);
  std::erase_if(surplus, [&](const auto& table) { return missing.contains(table.first); });
  // What an administrator's publication has too many of is passed over; `inspect` warns of it.
  if (!surplus.empty() && publication.is_ours()) alter(server, connection, withdraw_sql(name, surplus));
  if (!missing.empty()) alter(server, connection, publication.add_sql(missing));
}

bool withdraw_hazards(const Server& server, Connection& connection, const Catalog& catalog) {
  bool settled = true;
  for (const auto& [oid, table] : catalog.tables) {
    if (table.membership.empty()) continue;
    const auto hazard = publishing_hazard(server.settings(), catalog, table);
    if (!hazard) continue;
    const std::string sql = withdraw_sql(server.object_name(), {{oid, table.sql_name}});
    try {
      connection.query(sql);
      log::warning("took {} out of the publication: {}", table.sql_name, hazard->cause);
    } catch (const ServerError& error) {
      log::error("{}", Problem{.what = std::format("cannot take {} out of the publication ({})",
                                                   table.sql_name, error.problem().cause),
                               .cause = hazard->cause,
                               .fix = sql}
                           .text());
      settled = settled && !error.is_transient();
    }
  }
  return settled;
}

}  // namespace headrace::postgres
