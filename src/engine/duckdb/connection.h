#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "change/events.h"

struct AdbcDatabase;
struct AdbcConnection;

// DuckDB through ADBC. A failed statement throws an Error whose cause is DuckDB's message.
namespace headrace::duckdb {

// One in-memory instance, to which files are attached. Outlives its connections.
class Instance {
 public:
  Instance();
  ~Instance();
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;

 private:
  friend class Connection;
  std::unique_ptr<AdbcDatabase> database_;
};

struct TableAddress {
  std::string catalog;
  std::string schema;
  std::string table;
};

// When one of DuckDB's threads fails after the first rows of a stream, it interrupts the others, and the
// reader may get only that.
class LostError : public Error {
 public:
  LostError() : Error({.what = "DuckDB refused a statement", .cause = "it failed after its first rows"}) {}
};

// Use from one thread at a time, except for `interrupt`.
class Connection {
 public:
  explicit Connection(Instance& instance);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  void execute(const std::string& sql);
  // May throw LostError.
  void stream(const std::string& sql, const std::function<void(const Batch&)>& consume);
  // Requires: every result column is VARCHAR. NULL reads as empty text.
  std::vector<std::vector<std::string>> texts(const std::string& sql);

  // Columns go by place and are cast to the table's types.
  void append(const TableAddress& table, std::span<const Batch> batches);

  // Makes the running statement fail.
  void interrupt();

 private:
  [[nodiscard]] bool take_interrupt();

  std::unique_ptr<AdbcConnection> connection_;
  std::mutex interrupt_mutex_;
  bool interrupted_ = false;
};

}  // namespace headrace::duckdb
