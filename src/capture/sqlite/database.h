#pragma once

#include <sqlite3.h>

#include <memory>
#include <string>
#include <vector>

#include "capture/source.h"

namespace headrace::sqlite {

// A read-only connection. Use from one thread at a time.
class Database {
 public:
  using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

  explicit Database(const SourceSettings& source);

  [[nodiscard]] Statement prepare(const std::string& sql);
  // Whether there is another row.
  bool step(const Statement& statement);
  // NULL reads as empty text.
  std::vector<std::vector<std::string>> texts(const std::string& sql);

  // From now on, reads see the file as it is. Without a write-ahead log, that keeps writers out, so a
  // file of up to `most_bytes` is taken into memory and let go.
  void stand_still(std::size_t most_bytes);
  [[nodiscard]] bool blocks_writers();

 private:
  using Handle = std::unique_ptr<sqlite3, decltype(&sqlite3_close_v2)>;

  [[nodiscard]] Handle open(const std::string& path, int flags) const;
  [[noreturn]] void fail(sqlite3* handle) const;

  const SourceSettings* source_;
  Handle handle_;
};

// The same text only as long as the database is the same. Empty if it has been written too recently to tell.
[[nodiscard]] std::string stamp_of(const std::filesystem::path& file);

}  // namespace headrace::sqlite
