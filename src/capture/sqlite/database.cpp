#include "capture/sqlite/database.h"

#include <absl/time/time.h>
#include <sys/stat.h>

#include <format>

namespace headrace::sqlite {
namespace {

using namespace std::chrono_literals;

constexpr int kBusyMilliseconds = 5000;

}  // namespace

Database::Database(const SourceSettings& source)
    : source_(&source), handle_(open(source.path, SQLITE_OPEN_READONLY)) {
  sqlite3_busy_timeout(handle_.get(), kBusyMilliseconds);
}

Database::Handle Database::open(const std::string& path, int flags) const {
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(path.c_str(), &opened, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  Handle handle(opened, sqlite3_close_v2);
  if (status != SQLITE_OK) fail(opened);
  return handle;
}

void Database::fail(sqlite3* handle) const {
  const int status = sqlite3_errcode(handle);
  throw Error({.what = "cannot read " + source_->path.string(),
               .cause = sqlite3_errmsg(handle),
               .fix = status == SQLITE_CANTOPEN || status == SQLITE_NOTADB
                          ? "check the source's url; a path starts from the project's folder"
                          : "",
               .place = source_->place,
               .retry = status == SQLITE_BUSY ? Retry::kLater : Retry::kAfterFix});
}

Database::Statement Database::prepare(const std::string& sql) {
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &prepared, nullptr) != SQLITE_OK)
    fail(handle_.get());
  return {prepared, sqlite3_finalize};
}

bool Database::step(const Statement& statement) {
  const int status = sqlite3_step(statement.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) fail(handle_.get());
  return status == SQLITE_ROW;
}

std::vector<std::vector<std::string>> Database::texts(const std::string& sql) {
  std::vector<std::vector<std::string>> rows;
  for (const Statement statement = prepare(sql); step(statement);) {
    auto& cells = rows.emplace_back();
    for (int column = 0; column < sqlite3_column_count(statement.get()); ++column) {
      const auto* text = sqlite3_column_text(statement.get(), column);
      cells.emplace_back(text, text + sqlite3_column_bytes(statement.get(), column));
    }
  }
  return rows;
}

bool Database::blocks_writers() { return texts("PRAGMA journal_mode").at(0).at(0) != "wal"; }

void Database::stand_still(std::size_t most_bytes) {
  texts("BEGIN");
  const std::string bytes = texts(
                                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size, "
                                "(SELECT count(*) FROM sqlite_schema)")
                                .at(0)
                                .at(0);
  if (!blocks_writers() || std::stoull(bytes) > most_bytes) return;
  Handle copy = open(":memory:", SQLITE_OPEN_READWRITE);
  sqlite3_backup* backup = sqlite3_backup_init(copy.get(), "main", handle_.get(), "main");
  if (backup == nullptr) fail(copy.get());
  sqlite3_backup_step(backup, -1);
  if (sqlite3_backup_finish(backup) != SQLITE_OK) fail(copy.get());
  handle_ = std::move(copy);
}

std::string stamp_of(const std::filesystem::path& file) {
  std::error_code ignored;
  const std::string real = std::filesystem::weakly_canonical(file, ignored);
  std::string stamp;
  // File times are coarse. And a commit in the write-ahead log shows only once it has been synced, which
  // does not touch the file again.
  for (const auto& [path, settled_after] : {std::pair(real, 50ms), std::pair(real + "-wal", 30'000ms)}) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0 || status.st_size == 0) continue;
    const Micros modified = absl::ToUnixMicros(absl::TimeFromTimespec(status.st_mtim));
    if (std::abs(wall_clock() - modified) < std::chrono::microseconds(settled_after).count()) return "";
    stamp += std::format("{}:{}:{};", status.st_ino, status.st_size, modified);
  }
  return stamp;
}

}  // namespace headrace::sqlite
