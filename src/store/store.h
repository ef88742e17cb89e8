#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "store/relation.h"

namespace headrace {

struct RelationUpdate {
  Relation* relation = nullptr;
  Update update;
  bool keep_changes = false;
};

// The warehouse: its catalog and its relations. One thread writes; methods say if others may call them.
class Store {
 public:
  // Opened for writing, it drops the tables that an interrupted copy or build left behind.
  Store(Engine& engine, bool writes);

  [[nodiscard]] Engine& engine() const { return *engine_; }
  [[nodiscard]] const Catalog& catalog() const { return catalog_; }
  // From any thread. With a session, begins a transaction in which the catalog is true.
  [[nodiscard]] Catalog snapshot(std::optional<Transaction>* transaction = nullptr,
                                 Session* session = nullptr) const;

  // Relations opened from now on keep key indexes.
  void use_indexes(std::int64_t budget_bytes, bool eager);

  // From any thread. Makes empty tables, which last only if a committed record names them.
  [[nodiscard]] Layout create(Session& session, std::vector<Column> columns,
                              std::optional<std::vector<std::size_t>> key);
  // From any thread. Drops tables that no record names.
  void discard(Session& session, const RelationRecord& record);
  // From any thread, for the writer's own work.
  [[nodiscard]] Relation& open(Session& session, const RelationRecord& record);
  [[nodiscard]] std::vector<Relation*> opened() const;

  // One transaction: the rows, the records, the public names that follow from those, and dropping the
  // relations that they no longer name. Throws WriteFailure.
  void commit(Session& session, const CatalogEdit& edit, std::span<const RelationUpdate> updates = {});

 private:
  void write(Session& session, const CatalogEdit& edit, std::span<const RelationUpdate> updates);

  Engine* engine_;
  mutable std::mutex catalog_mutex_;
  mutable std::mutex commit_mutex_;
  Catalog catalog_;
  std::atomic<std::int64_t> last_number_{0};
  std::unique_ptr<Indexing> indexing_;
  mutable std::mutex relations_mutex_;
  std::map<std::int64_t, std::unique_ptr<Relation>> relations_;
};

// What readers see under a name, if anything.
[[nodiscard]] const RelationRecord* public_relation(const Catalog& catalog, const RelationName& name);
// The name under which readers see one of a history's archives.
[[nodiscard]] RelationName archive_of(const std::string& model, std::size_t place);
// Every relation that the catalog names.
[[nodiscard]] std::vector<RelationRecord> all_relations(const Catalog& catalog);

}  // namespace headrace
