#include "capture/postgres/inspection.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <format>
#include <utility>

#include "base/text.h"
#include "capture/postgres/catalog.h"
#include "capture/postgres/publication.h"
#include "capture/postgres/table_plan.h"
#include "capture/selection.h"

namespace headrace::postgres {
namespace {

bool lists_standby(const std::string& standby_names, const std::string& ours) {
  const std::vector<std::string> names =
      absl::StrSplit(absl::AsciiStrToLower(standby_names), absl::ByAnyChar(" \t,()\""), absl::SkipEmpty());
  return std::ranges::contains(names, "*") || std::ranges::contains(names, absl::AsciiStrToLower(ours));
}

class Inspector {
 public:
  Inspector(const Server& server, Connection& connection)
      : source_(server.settings()), object_name_(server.object_name()), connection_(connection) {}

  Inspection run() && {
    const bool by_log = source_.capture == Capture::kLog;
    if (by_log) check_server();
    const std::vector<Listed> listed = list_relations(connection_, object_name_);
    catalog_ = read_catalog(connection_, object_name_, chosen_tables(source_, listed));
    plan_tables();
    if (by_log) check_publication();
    check_settings(listed);
    for (const auto& [oid, plan] : plans_) found_.tables.push_back(plan.table());
    std::ranges::sort(found_.tables, {}, &Table::name);
    return std::move(found_);
  }

 private:
  void add_problem(std::string cause, std::string fix, Retry retry = Retry::kAfterFix) {
    found_.problems.push_back({.what = std::format("cannot follow source {}", source_.name),
                               .cause = std::move(cause),
                               .fix = std::move(fix),
                               .place = source_.place,
                               .retry = retry});
  }

  void warn(std::string what, std::string cause, std::string fix) {
    found_.warnings.push_back(
        {.what = std::move(what), .cause = std::move(cause), .fix = std::move(fix), .place = source_.place});
  }

  void refuse(const CatalogTable& table, std::string cause, std::string fix) {
    leave_out(source_, table.name,
              cannot_follow(source_, staged_name(source_, table.name), std::move(cause), std::move(fix)),
              found_);
  }

  void check_server() {
    // Amazon RDS grants replication through a role of its own.
    const Row row =
        connection_
            .query(std::format(
                R"(SELECT quote_ident(current_user), current_setting('wal_level'), pg_is_in_recovery(),
        (SELECT bool_or(CASE WHEN rolname = current_user THEN rolsuper OR rolreplication
                        ELSE pg_has_role(oid, 'MEMBER') END)
         FROM pg_roles WHERE rolname IN (current_user, 'rds_replication')),
        (SELECT count(*) FROM pg_get_replication_slots() WHERE NOT temporary AND slot_name <> {})
          < current_setting('max_replication_slots')::int,
        current_setting('max_wal_senders'), current_setting('max_slot_wal_keep_size'),
        current_setting('synchronous_standby_names'), current_setting('application_name'))",
                quote_text(object_name_)))
            .at(0);
    role_ = row.text(0);
    const auto and_restart = [](std::string_view setting) {
      return std::format("ALTER SYSTEM SET {}; -- then restart the server", setting);
    };
    if (row.text(1) != "logical") {
      add_problem(std::format("its wal_level is {}, not logical", row.text(1)),
                  and_restart("wal_level = logical"));
    }
    if (row.flag(2))
      add_problem("the server is a standby",
                  R"(put the primary in the source's url, or set capture = "standby")", Retry::kLater);
    if (!row.flag(3)) {
      add_problem(std::format("role {} lacks the REPLICATION privilege", role_),
                  std::format("ALTER ROLE {} REPLICATION;", role_));
    }
    if (!row.flag(4)) {
      add_problem("all replication slots are in use",
                  "drop a slot that nothing reads, or raise max_replication_slots and restart the server");
    }
    if (row.number(5) == 0) add_problem("its max_wal_senders is 0", and_restart("max_wal_senders = 10"));
    if (row.text(6) == "-1") {
      warn(std::format("the disk of source {} can fill while Headrace is stopped", source_.name),
           "max_slot_wal_keep_size does not cap the log that is kept for a slot",
           "ALTER SYSTEM SET max_slot_wal_keep_size = '50GB'; SELECT pg_reload_conf(); -- or what the disk "
           "can spare");
    }
    if (lists_standby(row.text(7), row.text(8))) {
      warn(std::format("commits on source {} may wait for Headrace", source_.name),
           std::format("synchronous_standby_names is '{}', which matches our application_name", row.text(7)),
           "list the real standbys by name in synchronous_standby_names");
    }
  }

  // Of two tables whose names collide, the older keeps its place.
  void plan_tables() {
    std::map<std::string, std::string> taken;
    for (const auto& [oid, table] : catalog_.tables) {
      auto plan = plan_table(source_, catalog_, table);
      if (!plan) {
        leave_out(source_, table.name, std::move(plan.error()), found_);
        continue;
      }
      const auto [holder, is_new] = taken.emplace(
          absl::AsciiStrToLower(quote_name(plan->name.schema) + quote_name(plan->name.name)), table.sql_name);
      if (!is_new) {
        refuse(
            table,
            std::format("its name differs from {} only in case, which the warehouse ignores", holder->second),
            "rename one of them, or add it to the source's exclude_tables");
        continue;
      }
      if (source_.capture == Capture::kLog && table.is_partitioned() && table.primary_key.empty()) {
        warn(std::format("updates and deletes in a new partition of {} will fail", plan->name.text()),
             "the table has no primary key, and a partition does not inherit a replica identity",
             "set REPLICA IDENTITY FULL on each new partition in the transaction that creates it");
      }
      plans_.emplace(oid, std::move(*plan));
    }
  }

  void check_publication() {
    const Publication publication(connection_, object_name_);
    SqlNames wanted;
    for (const auto& [oid, plan] : plans_) wanted[oid] = catalog_.tables.at(oid).sql_name;
    if (!publication.has_right_options()) {
      const auto owned = [&](const auto& table) { return catalog_.tables.at(table.first).owned; };
      if (!publication.may_create() || (publication.exists() && !publication.is_ours()) ||
          !std::ranges::all_of(wanted, owned)) {
        add_problem(
            std::format("role {} lacks the privilege to create the publication, so an administrator has to",
                        role_),
            std::format("{} ALTER PUBLICATION {} OWNER TO {};", publication.create_sql(wanted), object_name_,
                        role_));
      }
      return;
    }
    for (const auto& entry : wanted) {
      const CatalogTable& table = catalog_.tables.at(entry.first);
      if (publication.carries(table.oid) || (publication.is_ours() && table.owned)) continue;
      refuse(table,
             std::format("role {} lacks the privilege to publish it, so an administrator has to", role_),
             publication.add_sql({entry}));
      plans_.erase(table.oid);
    }
    if (const SqlNames surplus = publication.surplus(wanted); !surplus.empty() && !publication.is_ours()) {
      warn(std::format("source {} publishes tables that are not followed", source_.name),
           std::format("role {} does not own the publication", role_), withdraw_sql(object_name_, surplus));
    }
  }

  void check_settings(const std::vector<Listed>& listed) {
    std::vector<SourceName> all;
    all.reserve(listed.size());
    for (const Listed& relation : listed) all.push_back(relation.name);
    ColumnNames columns;
    for (const auto& [oid, table] : catalog_.tables) {
      for (const CatalogColumn& column : table.columns) columns[table.name].push_back(column.name);
    }
    check_names(source_, all, columns, found_);
  }

  const SourceSettings& source_;
  const std::string& object_name_;
  Connection& connection_;
  std::string role_;

  Catalog catalog_;
  std::map<Oid, TablePlan> plans_;
  Inspection found_;
};

}  // namespace

Inspection inspect_source(const Server& server, Connection& connection) {
  return Inspector(server, connection).run();
}

}  // namespace headrace::postgres
