#include "capture/postgres/catalog_probe.h"

#include <format>

#include "base/text.h"
#include "capture/postgres/catalog.h"
#include "capture/postgres/slot.h"

namespace headrace::postgres {
namespace {

// The server parses a prepared statement again after any DDL on a relation that it mentions, even as a
// constant that needs no lock, and 'now' is fixed at parsing. Only the renaming of an enum label touches
// no relation.
std::string probe_sql(const std::set<Oid>& relations, const std::set<Oid>& labels) {
  const std::string label_sum = std::format(
      "(SELECT sum(hashtext(oid || enumlabel)) FROM pg_enum WHERE oid = ANY ({}))", oid_array(labels));
  return std::format(
      "SELECT 'now'::timestamptz, {}, pg_current_wal_flush_lsn() WHERE true OR ARRAY[{}]::regclass[] IS NULL",
      labels.empty() ? "0" : label_sum,
      joined(relations, ",", [](Oid oid) { return std::format("'{}'::regclass", oid); }));
}

}  // namespace

CatalogProbe::CatalogProbe(Server& server) : server_(server), connection_(server.lease()) {}

bool CatalogProbe::cover(const std::set<Oid>& relations, const std::set<Oid>& labels) {
  const std::scoped_lock lock(mutex_);
  const std::size_t before = relations_.size() + labels_.size();
  relations_.insert(relations.begin(), relations.end());
  labels_.insert(labels.begin(), labels.end());
  const bool grew = relations_.size() + labels_.size() > before;
  prepared_ = prepared_ && !grew;
  return grew;
}

std::string CatalogProbe::ask() {
  if (!prepared_) connection_->query("DEALLOCATE ALL; PREPARE probe AS " + probe_sql(relations_, labels_));
  prepared_ = true;
  const Row row = connection_->query("EXECUTE probe").at(0);
  head_ = row.lsn(2);
  return row.text(0) + row.text(1);
}

bool CatalogProbe::take_change() {
  const std::scoped_lock lock(mutex_);
  const std::string before = taken_;
  taken_ = ask();
  return taken_ != before;
}

void CatalogProbe::assume_change() {
  const std::scoped_lock lock(mutex_);
  taken_.clear();
}

void CatalogProbe::provoke_check() {
  const std::scoped_lock lock(mutex_);
  try {
    if (!prepared_ || ask() == taken_) return;
  } catch (const ServerError& error) {
    if (!error.is_transient()) throw;  // Otherwise the check finds the connection lost, and makes another.
  }
  server_.lease()->query(std::string(kMarkerSql));
}

LogOffset CatalogProbe::head() const {
  const std::scoped_lock lock(mutex_);
  return head_;
}

}  // namespace headrace::postgres
