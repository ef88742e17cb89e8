#include "store/store.h"

#include <algorithm>
#include <format>
#include <set>

#include "base/failpoint.h"

namespace headrace {
namespace {

constexpr const char* kArchiveSchema = "_headrace_archive";

std::map<RelationName, RelationRecord> public_names(const Catalog& catalog) {
  std::map<RelationName, RelationRecord> names;
  for (const auto& [name, table] : catalog.tables) {
    if (table.current && !table.current->table.hollow) names.emplace(name, table.current->relation);
  }
  for (const auto& [name, model] : catalog.models) {
    if (!model.relations.empty()) names.emplace(RelationName{.name = name}, model.relations.back());
    for (std::size_t i = 0; i < model.archives.size(); ++i) {
      names.emplace(archive_of(name, i), model.archives[i]);
    }
  }
  return names;
}

// Just the records that the edit touches, as they are now.
Catalog touched(const Catalog& catalog, const CatalogEdit& edit) {
  Catalog part;
  for (const auto& [name, record] : edit.tables) {
    if (const auto found = catalog.tables.find(name); found != catalog.tables.end())
      part.tables.insert(*found);
  }
  for (const auto& [name, record] : edit.models) {
    if (const auto found = catalog.models.find(name); found != catalog.models.end())
      part.models.insert(*found);
  }
  return part;
}

void update_views(Session& session, const Catalog& before, const Catalog& after) {
  const auto old_names = public_names(before);
  const auto new_names = public_names(after);
  for (const auto& [name, record] : old_names) {
    if (!new_names.contains(name)) session.withdraw(name);
  }
  for (const auto& [name, record] : new_names) {
    const auto old = old_names.find(name);
    if (old != old_names.end() && old->second.number == record.number) continue;
    const Layout layout(record);
    session.publish(name, layout.view(layout.live()));
  }
}

}  // namespace

Store::Store(Engine& engine, bool writes) : engine_(&engine) {
  const std::unique_ptr<Session> session = engine.connect();
  catalog_ = read_catalog(*session, writes);
  if (!writes) return;
  std::set<std::string> named;
  for (const RelationRecord& record : all_relations(catalog_)) {
    last_number_ = std::max(last_number_.load(), record.number);
    for (std::string& table : Layout(record).tables()) named.insert(std::move(table));
  }
  for (const std::string& table : session->tables()) {
    if (Layout::is_table_name(table) && !named.contains(table)) session->drop_table(table);
  }
}

Catalog Store::snapshot(std::optional<Transaction>* transaction, Session* session) const {
  std::unique_lock no_commit(commit_mutex_, std::defer_lock);
  if (session != nullptr) {
    no_commit.lock();
    transaction->emplace(*session);
  }
  const std::scoped_lock lock(catalog_mutex_);
  return catalog_;
}

void Store::use_indexes(std::int64_t budget_bytes, bool eager) {
  indexing_ = std::make_unique<Indexing>(engine_, budget_bytes, eager);
}

Layout Store::create(Session& session, std::vector<Column> columns,
                     std::optional<std::vector<std::size_t>> key) {
  Layout layout({++last_number_, std::move(columns), std::move(key)});
  Transaction transaction(session);
  layout.create(session);
  transaction.commit();
  return layout;
}

void Store::discard(Session& session, const RelationRecord& record) {
  {
    const std::scoped_lock lock(relations_mutex_);
    relations_.erase(record.number);
  }
  for (const std::string& table : Layout(record).tables()) session.drop_table(table);
}

Relation& Store::open(Session& session, const RelationRecord& record) {
  const std::scoped_lock lock(relations_mutex_);
  if (!relations_.contains(record.number)) {
    relations_.emplace(record.number, std::make_unique<Relation>(Layout(record), session, indexing_.get()));
  }
  return *relations_.at(record.number);
}

std::vector<Relation*> Store::opened() const {
  std::vector<Relation*> all;
  const std::scoped_lock lock(relations_mutex_);
  all.reserve(relations_.size());
  for (const auto& [number, relation] : relations_) all.push_back(relation.get());
  return all;
}

void Store::commit(Session& session, const CatalogEdit& edit, std::span<const RelationUpdate> updates) {
  try {
    write(session, edit, updates);
  } catch (const Error& error) {
    throw WriteFailure(
        {.what = "cannot write to the warehouse",
         .cause = error.problem().cause,
         .fix = "free some disk space or raise `memory`, then run again; nothing has been lost"});
  }
}

void Store::write(Session& session, const CatalogEdit& edit, std::span<const RelationUpdate> updates) {
  const Catalog before = touched(catalog_, edit);
  Catalog after = before;
  edit.apply_to(after);
  const std::vector<RelationRecord> staying = all_relations(after);

  Transaction transaction(session);
  for (const RelationUpdate& each : updates) each.relation->load(session, each.update, each.keep_changes);
  write_catalog(session, edit);
  update_views(session, before, after);
  for (const RelationRecord& record : all_relations(before)) {
    if (!std::ranges::contains(staying, record.number, &RelationRecord::number)) discard(session, record);
  }
  failpoint("before commit");
  {
    const std::scoped_lock no_snapshot(commit_mutex_);
    transaction.commit();
    const std::scoped_lock lock(catalog_mutex_);
    edit.apply_to(catalog_);
  }
  failpoint("after commit");
  for (const RelationUpdate& each : updates) each.relation->loaded(session, each.update);
}

const RelationRecord* public_relation(const Catalog& catalog, const RelationName& name) {
  if (name.schema.empty()) {
    const auto model = catalog.models.find(name.name);
    return model == catalog.models.end() || model->second.relations.empty() ? nullptr
                                                                            : &model->second.relations.back();
  }
  const auto table = catalog.tables.find(name);
  return table == catalog.tables.end() || !table->second.current ? nullptr : &table->second.current->relation;
}

RelationName archive_of(const std::string& model, std::size_t place) {
  return {kArchiveSchema, std::format("{}_{}", model, place + 1)};
}

std::vector<RelationRecord> all_relations(const Catalog& catalog) {
  std::vector<RelationRecord> all;
  for (const auto& [name, table] : catalog.tables) {
    if (table.current) all.push_back(table.current->relation);
    if (table.fresh) all.push_back(table.fresh->relation);
  }
  for (const auto& [name, model] : catalog.models) {
    all.insert(all.end(), model.relations.begin(), model.relations.end());
    all.insert(all.end(), model.archives.begin(), model.archives.end());
  }
  return all;
}

}  // namespace headrace
