#pragma once

#include <map>
#include <string>
#include <vector>

#include "pipeline/installation.h"
#include "plan/lineage.h"
#include "store/store.h"

namespace headrace {

// The relations that one key reaches, and how its rows are told from the others in each.
class ErasureScope {
 public:
  // Throws if the order is not valid, or cannot be carried out in the state that `catalog` has.
  ErasureScope(Engine& engine, Session& session, const Catalog& catalog, const ErasureOrder& order);

  // Each comes after those that it reads.
  [[nodiscard]] const std::vector<RelationName>& relations() const { return relations_; }
  [[nodiscard]] const std::vector<RelationName>& reads(const RelationName& name) const {
    return reads_.at(name);
  }

  // A stopped relation has old rows, and needs the kept changes to catch up.
  void require_current(const Catalog& catalog) const;

  // These are conditions on a layout of the relation, or of one of its archives.
  [[nodiscard]] plan::Expr derives_from_key(const RelationName& name, const Layout& layout) const;
  // The row has no value by which to tell.
  [[nodiscard]] plan::Expr is_unmarked(const RelationName& name, const Layout& layout) const;

  [[nodiscard]] const plan::Lineage& lineage(const RelationName& name) const { return lineages_.at(name); }

  // How many of the relation's current rows derive from the key.
  [[nodiscard]] std::int64_t current_rows(Session& session, const Catalog& catalog,
                                          const RelationName& name) const;

 private:
  void read_key(Session& session, const Catalog& catalog, const ErasureOrder& order);
  void trace(Engine& engine, const Catalog& catalog);
  // For each path and each part of the key, the layout's fields that hold it.
  [[nodiscard]] std::vector<std::vector<plan::Fields>> marks_in(const RelationName& name,
                                                                const Layout& layout) const;

  std::vector<std::string> values_;  // As the engine spells them.
  std::vector<RelationName> relations_;
  std::map<RelationName, std::vector<RelationName>> reads_;
  std::map<RelationName, plan::Lineage> lineages_;
  std::map<RelationName, std::vector<Column>> columns_;
};

// Null unless the relation is a history.
[[nodiscard]] const ModelRecord* history_named(const Catalog& catalog, const RelationName& name);

// Of a history's layout.
[[nodiscard]] plan::Expr is_open(const Layout& versions);

}  // namespace headrace
