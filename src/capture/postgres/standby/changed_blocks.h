#pragma once

#include <expected>
#include <map>
#include <set>

#include "capture/postgres/connection.h"

namespace headrace::postgres {

// What the log says about a standby's heap blocks, through pg_walinspect. Requires: replay is paused.

using TransactionId = std::int64_t;  // With its epoch.
using Blocks = std::set<std::uint32_t>;

struct FileChanges {
  Blocks ended;  // Written by transactions that are over.
  // A commit touches no block, so these have to be remembered until their writers end.
  std::map<TransactionId, Blocks> open;
};

// The function that lists blocks, or why it cannot be used.
[[nodiscard]] std::expected<std::string, Problem> find_block_function(const SourceSettings& source,
                                                                      Connection& connection);

// By file number. Throws ServerError if that part of the log is gone.
[[nodiscard]] std::map<Oid, FileChanges> changed_blocks(Connection& connection, const std::string& function,
                                                        LogOffset from, LogOffset to,
                                                        const std::stop_token& stop);

// Subtransactions count as open as long as their parent is.
[[nodiscard]] std::set<TransactionId> open_transactions(Connection& connection, const std::stop_token& stop);

enum class Fate : std::uint8_t { kOpen, kAborted, kCommitted };
[[nodiscard]] Fate fate_of(Connection& connection, TransactionId transaction);

}  // namespace headrace::postgres
