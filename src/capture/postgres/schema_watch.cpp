#include "capture/postgres/schema_watch.h"

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "capture/postgres/publication.h"
#include "capture/postgres/slot.h"

namespace headrace::postgres {
namespace {

template <class Map>
std::set<Oid> keys_of(const Map& map) {
  return map | std::views::keys | std::ranges::to<std::set<Oid>>();
}

bool has_labels(const Fingerprint& fingerprint, const Labels& labels) {
  return std::ranges::all_of(labels, [&](const std::string& label) {
    return std::ranges::contains(fingerprint.labels | std::views::values, digest(label));
  });
}

bool has_partitions(const Fingerprint& fingerprint, const std::set<Oid>& partitions) {
  return std::ranges::all_of(partitions,
                             [&](Oid partition) { return fingerprint.storage.contains(partition); });
}

bool truncation_explains(const CatalogTable& table, const std::set<Oid>& refiled, const Sightings& seen) {
  return std::ranges::all_of(table.partitions, [&](const CatalogRelation& partition) {
    return !refiled.contains(partition.oid) ||
           (seen.truncated_by && partition.written_by == std::to_string(*seen.truncated_by));
  });
}

}  // namespace

SchemaWatch::SchemaWatch(Server& server, CatalogProbe& probe, EventWriter& writer,
                         std::vector<FollowedTable> tables)
    : server_(server), probe_(probe), writer_(writer), names_(server.settings(), {}) {
  for (std::size_t number = 0; number < tables.size(); ++number) {
    Table& staged = tables[number].table;
    Fingerprint known = Fingerprint::parse(staged.fingerprint).value_or(Fingerprint{});
    probe_.cover(keys_of(known.storage), keys_of(known.labels));
    watched_[number] = {.staged = std::move(staged), .known = std::move(known)};
  }
  refresh();
  for (const auto& [number, watched] : watched_) {
    if (auto current = look_up(watched))
      writer_.follow(number, std::move(current->plan), tables[number].after);
  }
}

// Reads the catalog if it may have changed, and returns whether it did so.
bool SchemaWatch::refresh() {
  if (!probe_.take_change()) return false;
  read_catalog_again();
  // What the probe did not cover may have changed since it was read.
  while (probe_what_was_read() && probe_.take_change()) read_catalog_again();
  return true;
}

void SchemaWatch::read_catalog_again() {
  const Lease connection = server_.lease();
  const auto listed = list_relations(*connection, server_.object_name());
  names_ = NameIndex(server_.settings(), listed);
  std::set<Oid> tables;
  for (const Listed& relation : listed) {
    if (relation.published) tables.insert(relation.oid);
  }
  for (const auto& entry : watched_) tables.insert(names_.find(entry.second.staged.name));
  catalog_ = read_catalog(*connection, server_.object_name(), tables);
  catalog_offset_.reset();
  if (!withdraw_hazards(server_, *connection, catalog_)) probe_.assume_change();
}

bool SchemaWatch::probe_what_was_read() {
  std::set<Oid> relations = keys_of(catalog_.tables);
  std::set<Oid> labels;
  for (const auto& [oid, table] : catalog_.tables) {
    for (const CatalogRelation& partition : table.partitions) relations.insert(partition.oid);
  }
  for (const auto& [oid, type] : catalog_.types) {
    if (type.relation != 0) relations.insert(type.relation);
    labels.merge(keys_of(type.labels));
  }
  return probe_.cover(relations, labels);
}

// Returns whether the log showed something that the known fingerprints lack.
bool SchemaWatch::note_sightings() {
  bool unknown = false;
  for (auto& [number, seen] : writer_.take_sightings()) {
    const auto found = watched_.find(number);
    if (found == watched_.end()) continue;
    Watched& watched = found->second;
    if (seen.truncated_by) watched.seen.truncated_by = seen.truncated_by;
    if (has_labels(watched.known, seen.labels) && has_partitions(watched.known, seen.partitions)) continue;
    watched.seen.labels.merge(seen.labels);
    watched.seen.partitions.merge(seen.partitions);
    unknown = true;
  }
  return unknown;
}

std::optional<LogOffset> SchemaWatch::check(LogOffset reached, LogOffset limit) {
  if (note_sightings()) probe_.assume_change();
  if (!refresh() && !unjudged_) return std::nullopt;

  std::optional<LogOffset> read_on;
  const auto judge = [&](std::size_t number, Watched& watched) -> std::optional<TableFault> {
    const auto current = look_up(watched);
    if (!current) return current.error();
    if (std::string cause = contradiction(watched, *current); !cause.empty()) {
      return changed_outside_log(watched.staged.name, std::move(cause));
    }
    if (!truncation_explains(*current->table, current->difference.refiled_partitions, watched.seen)) {
      if (!catalog_offset_) catalog_offset_ = flush_log(*server_.lease());
      const LogOffset needed = std::min(*catalog_offset_, limit);
      if (reached >= needed)
        return changed_outside_log(watched.staged.name, "a partition was truncated or rewritten");
      read_on = needed;
      return std::nullopt;
    }
    if (watched.known != current->plan.fingerprint) fingerprints_[number] = current->plan.fingerprint.text();
    watched.known = current->plan.fingerprint;
    watched.seen = {.truncated_by = watched.seen.truncated_by};
    return std::nullopt;
  };
  for (auto entry = watched_.begin(); entry != watched_.end();) {
    auto fault = judge(entry->first, entry->second);
    if (fault) writer_.stop(entry->first, std::move(*fault));
    entry = fault ? watched_.erase(entry) : std::next(entry);
  }
  unjudged_ = read_on.has_value();
  return read_on;
}

std::expected<SchemaWatch::Current, TableFault> SchemaWatch::look_up(const Watched& watched) const {
  const RelationName& name = watched.staged.name;
  const CatalogTable* table = catalog_.find(names_.find(name));
  if (table == nullptr)
    return std::unexpected(TableFault{.problem = missing_table(server_.settings(), name)});
  auto plan = plan_table(server_.settings(), catalog_, *table);
  if (!plan) return std::unexpected(TableFault{.problem = plan.error()});
  Difference difference = compare(watched.known, plan->fingerprint);
  if (difference.cause.empty() && !plan->adopt(watched.staged)) difference.cause = "its columns changed";
  if (!difference.cause.empty()) return std::unexpected(changed_outside_log(name, difference.cause));
  return Current{.table = table, .plan = std::move(*plan), .difference = std::move(difference)};
}

std::string SchemaWatch::contradiction(const Watched& watched, const Current& current) {
  if (!has_labels(current.plan.fingerprint, watched.seen.labels)) return "an enum label was renamed";
  if (!has_partitions(current.plan.fingerprint, watched.seen.partitions)) {
    return "a partition was detached or dropped";
  }
  if (!joined_empty(current.difference.new_partitions, !current.plan.key.empty()))
    return "a partition was attached";
  return "";
}

// A relation that was created as a partition has columns that stem from the same command as its system
// columns; ATTACH PARTITION writes them anew. One that is attached and still has no pages is as good,
// unless a removal of a row that we never had would count.
bool SchemaWatch::joined_empty(const std::set<Oid>& partitions, bool has_key) {
  if (partitions.empty()) return true;
  try {
    return server_.lease()
        ->query(std::format(R"(SELECT bool_and(relfilenode IN (c.oid, 0) AND CASE
          WHEN EXISTS (SELECT FROM pg_attribute own JOIN pg_attribute system USING (attrelid)
            WHERE attrelid = c.oid AND own.attnum > 0 AND own.attinhcount > 0 AND system.attnum = -1
              AND own.xmin = system.xmin AND own.cmin = system.cmin) THEN true
          WHEN relkind = 'r' AND {} THEN pg_relation_size(c.oid) = 0 ELSE false END)
        FROM pg_class c WHERE oid = ANY ({}))",
                            has_key, oid_array(partitions)))
        .at(0)
        .flag(0);
  } catch (const ServerError& error) {
    if (!error.is(sqlstate::kLockTimeout)) throw;
    return false;
  }
}

std::map<std::size_t, std::string> SchemaWatch::take_fingerprints() {
  return std::exchange(fingerprints_, {});
}

}  // namespace headrace::postgres
