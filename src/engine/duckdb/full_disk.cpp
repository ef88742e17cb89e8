#include "engine/duckdb/full_disk.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "engine/engine.h"

namespace headrace::duckdb {

void throw_if_disk_is_full(const std::string& message) {
  // Errors of other kinds quote users' values, which may hold any words.
  const bool is_storage =
      std::ranges::any_of(std::array{"IO Error", "FATAL Error", "TransactionContext Error"},
                          [&](const char* kind) { return message.starts_with(kind); });
  const bool is_full = std::ranges::any_of(std::array{ENOSPC, EDQUOT, EFBIG}, [&](int number) {
    return message.contains(std::generic_category().message(number));
  });
  if (!is_storage || !is_full) return;
  throw WriteFailure({.what = "cannot write to the warehouse",
                      .cause = message,
                      .fix = "free some disk space, then run again; nothing has been lost",
                      .retry = Retry::kLater});
}

}  // namespace headrace::duckdb
