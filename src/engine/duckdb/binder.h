#pragma once

#include <memory>
#include <string>

#include "engine/duckdb/connection.h"
#include "engine/engine.h"

namespace headrace::duckdb {

// An empty catalog in memory in which a connection's unqualified names resolve, and which knows `as_of`.
class SideCatalog {
 public:
  explicit SideCatalog(Connection& connection);
  ~SideCatalog();
  SideCatalog(const SideCatalog&) = delete;
  SideCatalog& operator=(const SideCatalog&) = delete;

  // Makes the schema, and returns the relation's full name.
  std::string prepare(const RelationName& name);

 private:
  Connection* connection_;
  std::string name_;
};

// Defines `as_of` in the connection's current catalog.
void define_as_of(Connection& connection);

// A model's text in a form that can stand in a FROM clause.
[[nodiscard]] std::string as_subquery(const std::string& sql);

[[nodiscard]] std::unique_ptr<Binder> make_binder(Instance& instance);

}  // namespace headrace::duckdb
