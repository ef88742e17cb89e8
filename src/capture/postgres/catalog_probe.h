#pragma once

#include <mutex>
#include <set>
#include <string>

#include "capture/postgres/server.h"
#include "change/position.h"

namespace headrace::postgres {

// Tells whether the catalog may have changed, at the same small cost for any number of tables.
// Use from any thread.
class CatalogProbe {
 public:
  explicit CatalogProbe(Server& server);

  // Adds to what is covered. Returns whether anything was new, which then counts as a change.
  bool cover(const std::set<Oid>& relations, const std::set<Oid>& labels);
  // Whether there was a change since the last call.
  [[nodiscard]] bool take_change();
  // Makes the next call of `take_change` say yes.
  void assume_change();
  // A commit is in the log a moment before it shows in the catalog, so the check at its position may
  // miss it. If a change waits to be taken, this moves the log on, which brings about another check.
  void provoke_check();

  // The end of the server's log when it was last asked.
  [[nodiscard]] LogOffset head() const;

 private:
  std::string ask();

  Server& server_;
  mutable std::mutex mutex_;
  Lease connection_;
  std::set<Oid> relations_;
  std::set<Oid> labels_;
  bool prepared_ = false;
  std::string taken_;
  LogOffset head_ = 0;
};

}  // namespace headrace::postgres
