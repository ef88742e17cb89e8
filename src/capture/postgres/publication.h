#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "capture/postgres/catalog.h"
#include "capture/postgres/server.h"
#include "change/table.h"

namespace headrace::postgres {

// Tables, with their qualified and quoted names.
using SqlNames = std::map<Oid, std::string>;

// Our publication as it stands, and the statements that change it.
class Publication {
 public:
  Publication(Connection& connection, std::string name);

  [[nodiscard]] bool exists() const { return exists_; }
  [[nodiscard]] bool is_ours() const { return ours_; }
  [[nodiscard]] bool may_create() const { return may_create_; }
  [[nodiscard]] bool has_right_options() const { return right_options_; }
  // Whether it carries all of the table's rows and columns.
  [[nodiscard]] bool carries(Oid table) const {
    return members_.contains(table) && !filtered_.contains(table);
  }
  // Members that are not wanted, or not as they are.
  [[nodiscard]] SqlNames surplus(const SqlNames& wanted) const;

  // Replaces it by one with the right options and these tables.
  [[nodiscard]] std::string create_sql(const SqlNames& tables) const;
  [[nodiscard]] std::string add_sql(const SqlNames& tables) const;

 private:
  std::string name_;
  int version_;
  bool exists_ = false;
  bool ours_ = false;
  bool may_create_ = false;
  bool right_options_ = false;
  SqlNames members_;
  std::set<Oid> filtered_;
};

[[nodiscard]] std::string withdraw_sql(const std::string& publication, const SqlNames& tables);

// Makes the publication carry these tables, but for those that are missing or cannot be followed.
void publish_tables(const Server& server, Connection& connection, const std::vector<RelationName>& names);

// Takes out every table of the catalog that publishing harms. False if that has to be tried again.
bool withdraw_hazards(const Server& server, Connection& connection, const Catalog& catalog);

}  // namespace headrace::postgres
