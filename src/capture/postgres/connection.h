#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "capture/postgres/wire.h"
#include "capture/source.h"
#include "change/position.h"
#include "project/project.h"

struct pg_conn;

namespace headrace::postgres {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;

[[nodiscard]] LogOffset parse_lsn(std::string_view text);
[[nodiscard]] std::string lsn_text(LogOffset offset);

// The server refused a statement, or the connection was lost.
class ServerError : public Error {
 public:
  ServerError(Problem problem, std::string sqlstate);

  // Whether the SQLSTATE starts so.
  [[nodiscard]] bool is(std::string_view sqlstate) const { return sqlstate_.starts_with(sqlstate); }
  [[nodiscard]] bool is_transient() const { return problem().retry == Retry::kLater; }

 private:
  std::string sqlstate_;
};

namespace sqlstate {
inline constexpr std::string_view kBadData = "22";
inline constexpr std::string_view kNoPrivilege = "42501";
inline constexpr std::string_view kNoSuchObject = "42704";
inline constexpr std::string_view kNoSuchFunction = "42883";
inline constexpr std::string_view kOutOfResources = "53";
inline constexpr std::string_view kLimitReached = "53400";
inline constexpr std::string_view kInUse = "55006";
inline constexpr std::string_view kLockTimeout = "55P03";
inline constexpr std::string_view kNoSuchFile = "58P01";
}  // namespace sqlstate

inline constexpr const char* kBeginReading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

// One row of a result. NULL reads as empty text, zero or false.
struct Row {
  std::vector<std::string> texts;

  [[nodiscard]] const std::string& text(std::size_t column) const { return texts.at(column); }
  [[nodiscard]] std::int64_t number(std::size_t column) const;
  [[nodiscard]] Oid oid(std::size_t column) const { return static_cast<Oid>(number(column)); }
  [[nodiscard]] bool flag(std::size_t column) const { return text(column) == "t"; }
  [[nodiscard]] LogOffset lsn(std::size_t column) const { return parse_lsn(text(column)); }
};

using Rows = std::vector<Row>;

// A session with pinned settings, whatever those of the role or the database are. Use from one thread
// at a time, except for `wait_for_input`. A statement that still runs is cancelled on destruction.
class Connection {
 public:
  enum class Kind : std::uint8_t { kSql, kReplication };
  enum class Copy : std::uint8_t { kData, kPending, kEnd };

  Connection(const SourceSettings& source, Kind kind, const std::stop_token& stop = {});
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // The major version, such as 18.
  [[nodiscard]] int version() const;
  [[nodiscard]] int process_id() const;
  // Whether it is open, and outside any statement or transaction.
  [[nodiscard]] bool is_reusable();

  // Runs statements and returns the last rows that any gave. Returns early when a COPY begins.
  Rows query(const std::string& sql, const std::stop_token& stop = {});
  // PostgreSQL's text for each of these binary values of one type.
  std::vector<std::string> print(Oid type, std::span<const std::string_view> values);

  // The two halves of `query`, and whether the second would find something by the deadline.
  void send(const std::string& sql);
  Rows receive(const std::stop_token& stop);
  bool has_result(Deadline deadline, const std::stop_token& stop);

  // Does not wait. The message lasts until the next call. After kEnd, call `receive`.
  Copy take_copy_data(std::string_view& message);
  void put_copy_data(std::string_view message);
  void end_copy();
  // Discards results until the statement has ended, or the deadline has passed.
  void drain(Deadline deadline);

  // False if the deadline passed first.
  bool wait_for_input(Deadline deadline, const std::stop_token& stop) const;

 private:
  void connect(const SourceSettings& source, Kind kind, const std::stop_token& stop);
  void pin_settings(Kind kind, const std::stop_token& stop);
  bool wait_for(short events, Deadline deadline, const std::stop_token& stop) const;
  void read_socket();
  [[nodiscard]] ServerError failure(std::string cause, std::string sqlstate) const;
  [[noreturn]] void throw_lost() const;

  std::string source_name_;
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> handle_;
  std::unique_ptr<char, void (*)(void*)> copy_data_;
  int socket_ = -1;
};

}  // namespace headrace::postgres
