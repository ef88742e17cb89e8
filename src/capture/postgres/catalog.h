#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/text.h"
#include "capture/postgres/connection.h"
#include "capture/selection.h"

// What the system catalogs say. Reading them locks and scans no table.
namespace headrace::postgres {

struct CatalogType {
  enum class Kind : std::uint8_t { kOther, kArray, kDomain, kEnum, kText };
  Kind kind = Kind::kOther;
  bool has_binary_form = true;
  int modifier = -1;  // What a domain applies to its base.
  // The element, base, subtype or fields that its values are made of.
  std::vector<Oid> parts;
  Oid relation = 0;                   // A composite's entry in pg_class.
  std::string field_numbers;          // A composite's, which tell a field from its replacement.
  std::map<Oid, std::string> labels;  // An enum's.
};

struct CatalogColumn {
  enum class Generated : char { kNo = '\0', kStored = 's', kVirtual = 'v' };
  int number = 0;
  std::string name;
  Oid type = 0;
  int modifier = -1;
  Generated generated = Generated::kNo;
  bool readable = false;
  std::string written_by;  // The transaction that last altered it.
};

// A table or a partition.
struct CatalogRelation {
  Oid oid = 0;
  std::string sql_name;  // Qualified and quoted.
  char kind = 'r';       // As in pg_class.relkind.
  bool logged = true;
  bool readable = false;  // By its own name, at least in part.
  bool full_identity = false;
  std::set<std::string> identity;     // Columns of the index that is its replica identity.
  std::set<std::string> primary_key;  // Empty if it is deferrable.
  Oid file = 0;
  std::string written_by;   // The transaction that last altered or truncated it.
  std::string attached_by;  // The transaction that made it a partition.

  [[nodiscard]] bool is_partitioned() const { return kind == 'p'; }
};

struct CatalogTable : CatalogRelation {
  SourceName name;
  bool is_partition = false;
  bool schema_usable = false;
  bool owned = false;
  bool hides_rows = false;  // Row-level security applies to our role.
  // Changes whenever the table joins our publication, or that is altered. Empty while it is outside.
  std::string membership;
  std::vector<CatalogColumn> columns;
  std::vector<CatalogRelation> partitions;  // At every depth.

  // The relations that hold its rows.
  [[nodiscard]] std::vector<const CatalogRelation*> leaves() const;
};

struct Catalog {
  int version = 0;
  std::string role;  // Ours, quoted.
  std::map<Oid, CatalogTable> tables;
  std::map<Oid, CatalogType> types;  // Of the tables' columns, and all their parts.

  [[nodiscard]] const CatalogTable* find(Oid table) const;
  // The type and everything that it is made of.
  [[nodiscard]] std::set<Oid> closure(Oid type) const;
};

// A name that a query could select from.
struct Listed {
  Oid oid = 0;
  SourceName name;
  bool is_table = false;  // Not a view, a foreign table or a partition.
  bool published = false;
};

// Finds relations by their staged names.
class NameIndex {
 public:
  NameIndex(const SourceSettings& source, const std::vector<Listed>& listed);
  // 0 if there is none.
  [[nodiscard]] Oid find(const RelationName& name) const;

 private:
  std::map<RelationName, Oid> oids_;
};

// Those that the settings choose.
[[nodiscard]] std::set<Oid> chosen_tables(const SourceSettings& source, const std::vector<Listed>& listed);
// Everything outside the system's schemas, oldest first.
[[nodiscard]] std::vector<Listed> list_relations(Connection& connection, const std::string& publication);

// Leaves out tables that no longer exist. Requires: a repeatable-read transaction.
[[nodiscard]] Catalog read_catalog_in_transaction(Connection& connection, const std::string& publication,
                                                  const std::set<Oid>& tables);
[[nodiscard]] Catalog read_catalog(Connection& connection, const std::string& publication,
                                   const std::set<Oid>& tables);

[[nodiscard]] std::string oid_array(const std::set<Oid>& oids);

}  // namespace headrace::postgres
