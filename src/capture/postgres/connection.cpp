#include "capture/postgres/connection.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <libpq-fe.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <format>
#include <optional>
#include <ranges>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "base/time.h"
#include "capture/postgres/address.h"

namespace headrace::postgres {
namespace {

using namespace std::chrono_literals;
using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

// libpq reads no more than its buffer holds, and TLS may keep the rest where poll does not see it. So
// read twice before concluding that nothing has come.
constexpr int kReadsBeforeWaiting = 2;

// Lost connections, conflicts, exhausted resources, held objects, and shutdowns.
Retry retry_for(std::string_view sqlstate) {
  constexpr std::array<std::string_view, 6> kTransient{"08", "40", "53", "55006", "55P03", "57"};
  const auto matches = [&](std::string_view start) { return sqlstate.starts_with(start); };
  return sqlstate.empty() || std::ranges::any_of(kTransient, matches) ? Retry::kLater : Retry::kAfterFix;
}

// libpq tells why a connection failed only in text, which in verbose form has "FATAL:  28P01: ...".
Problem connect_problem(const SourceSettings& source, PGconn* handle) {
  std::string sqlstate;
  std::vector<std::string> lines;
  for (const std::string_view text : absl::StrSplit(PQerrorMessage(handle), '\n', absl::SkipEmpty())) {
    if (text.starts_with('\t') || text.starts_with("LOCATION:")) continue;
    std::string line(text);
    if (const auto at = line.find(":  "); at != std::string::npos && line.find(": ", at + 3) == at + 8) {
      sqlstate = line.substr(at + 3, 5);
      line.erase(at + 2, 8);
    }
    if (!std::ranges::contains(lines, line)) lines.push_back(std::move(line));
  }
  const std::string cause = joined(lines, "; ");
  constexpr std::array<std::string_view, 6> kOurSideRefused{
      "invalid ",     "certificate",           "not support SSL",
      "service file", "definition of service", "authentication"};
  const auto mentioned = [&](std::string_view words) { return cause.contains(words); };
  const bool refused = sqlstate.empty() && (PQconnectionNeedsPassword(handle) != 0 ||
                                            std::ranges::any_of(kOurSideRefused, mentioned));
  const Retry retry = refused ? Retry::kAfterFix : retry_for(sqlstate);
  return {.what = std::format("cannot connect to source {}", source.name),
          .cause = cause,
          .fix = retry == Retry::kLater
                     ? "check that the server is running, and the host and port in the source's url"
                     : "check the user, password, database and TLS settings in the source's url",
          .place = source.place,
          .retry = retry};
}

std::map<std::string, std::string> keywords_for(const SourceSettings& source, Connection::Kind kind) {
  auto keywords = parse_url(source.url, source.place);
  keywords.try_emplace("fallback_application_name", "headrace");
  // A keyword would override what a service file says.
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets the environment.
  if (!keywords.contains("service") && std::getenv("PGSERVICE") == nullptr) {
    keywords.insert({{"keepalives_idle", "30"},
                     {"keepalives_interval", "10"},
                     {"keepalives_count", "3"},
                     {"tcp_user_timeout", "60000"}});
  }
  keywords["replication"] = kind == Connection::Kind::kReplication ? "database" : "false";
  return keywords;
}

Clock::duration connect_timeout(PGconn* handle) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(PQconninfo(handle),
                                                                             PQconninfoFree);
  for (const auto* option = options.get(); option != nullptr && option->keyword != nullptr; ++option) {
    int seconds = 0;
    if (std::string_view(option->keyword) == "connect_timeout" && option->val != nullptr &&
        absl::SimpleAtoi(option->val, &seconds)) {
      return seconds > 0 ? std::chrono::seconds(seconds) : 24h;
    }
  }
  return 10s;
}

void cancel_statement(PGconn* handle) {
  const std::unique_ptr<PGcancelConn, decltype(&PQcancelFinish)> cancel(PQcancelCreate(handle),
                                                                        PQcancelFinish);
  if (PQcancelStart(cancel.get()) == 0) return;
  const pg_usec_time_t deadline = PQgetCurrentTimeUSec() + 1'000'000;
  for (auto state = PGRES_POLLING_WRITING; state != PGRES_POLLING_OK && state != PGRES_POLLING_FAILED;
       state = PQcancelPoll(cancel.get())) {
    const int reading = state == PGRES_POLLING_READING ? 1 : 0;
    if (PQsocketPoll(PQcancelSocket(cancel.get()), reading, 1 - reading, deadline) <= 0) return;
  }
}

Rows rows_of(const PGresult* result) {
  Rows rows;
  for (int row = 0; row < PQntuples(result); ++row) {
    auto& texts = rows.emplace_back().texts;
    for (int column = 0; column < PQnfields(result); ++column) {
      texts.emplace_back(PQgetvalue(result, row, column));
    }
  }
  return rows;
}

std::string error_field(const PGresult* result, int field) {
  const char* text = PQresultErrorField(result, field);
  return text == nullptr ? "" : text;
}

std::string first_line(std::string_view text) { return std::string(text.substr(0, text.find('\n'))); }

}  // namespace

LogOffset parse_lsn(std::string_view text) {
  if (text.empty()) return 0;
  const std::pair<std::string_view, std::string_view> halves = absl::StrSplit(text, '/');
  std::uint32_t high = 0;
  std::uint32_t low = 0;
  if (!absl::SimpleHexAtoi(halves.first, &high) || !absl::SimpleHexAtoi(halves.second, &low)) {
    throw_malformed("a log position is not one");
  }
  return (LogOffset{high} << 32U) | low;
}

std::string lsn_text(LogOffset offset) {
  return std::format("{:X}/{:X}", offset >> 32U, offset & 0xFFFFFFFFU);
}

ServerError::ServerError(Problem problem, std::string sqlstate)
    : Error(std::move(problem)), sqlstate_(std::move(sqlstate)) {}

std::int64_t Row::number(std::size_t column) const {
  std::int64_t value = 0;
  if (!text(column).empty() && !absl::SimpleAtoi(text(column), &value))
    throw_malformed("a number is not one");
  return value;
}

Connection::Connection(const SourceSettings& source, Kind kind, const std::stop_token& stop)
    : source_name_(source.name), handle_(nullptr, PQfinish), copy_data_(nullptr, PQfreemem) {
  connect(source, kind, stop);
  pin_settings(kind, stop);
}

Connection::~Connection() {
  if (PQtransactionStatus(handle_.get()) == PQTRANS_ACTIVE) cancel_statement(handle_.get());
}

void Connection::connect(const SourceSettings& source, Kind kind, const std::stop_token& stop) {
  const auto keywords = keywords_for(source, kind);
  std::vector<const char*> names;
  std::vector<const char*> values;
  for (const auto& [name, value] : keywords) {
    names.push_back(name.c_str());
    values.push_back(value.c_str());
  }
  names.push_back(nullptr);
  values.push_back(nullptr);
  handle_.reset(PQconnectStartParams(names.data(), values.data(), 0));
  const auto adopt = [](PGconn* made) {
    PQsetErrorVerbosity(made, PQERRORS_VERBOSE);
    PQsetNoticeProcessor(
        made, [](void*, const char* notice) { log::debug("source says: {}", first_line(notice)); }, nullptr);
    return made;
  };
  PGconn* handle = adopt(handle_.get());

  const auto timeout = connect_timeout(handle);
  bool timed_out = false;
  auto state = PQstatus(handle) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
  while (state != PGRES_POLLING_OK && state != PGRES_POLLING_FAILED) {
    socket_ = PQsocket(handle);
    if (!wait_for(state == PGRES_POLLING_READING ? POLLIN : POLLOUT, Clock::now() + timeout, stop)) {
      timed_out = true;
      shutdown(socket_, SHUT_RDWR);
    }
    state = PQconnectPoll(handle);
  }
  // Only libpq's blocking call passes over a host that accepts the connection and then says nothing.
  const auto lists_hosts = [](const auto& keyword) {
    return keyword.first.starts_with("host") && keyword.second.contains(',');
  };
  if (state == PGRES_POLLING_FAILED && timed_out && std::ranges::any_of(keywords, lists_hosts)) {
    handle_.reset(PQconnectdbParams(names.data(), values.data(), 0));
    handle = adopt(handle_.get());
  }
  if (PQstatus(handle) != CONNECTION_OK) {
    Problem problem = connect_problem(source, handle);
    if (timed_out) problem.cause = "no answer in time; " + problem.cause;
    throw Error(problem);
  }
  socket_ = PQsocket(handle);
}

void Connection::pin_settings(Kind kind, const std::stop_token& stop) {
  constexpr int kOldestVersion = 14;
  if (version() < kOldestVersion) {
    throw Error({.what = std::format("cannot follow source {}", source_name_),
                 .cause = std::format("it runs PostgreSQL {}", version()),
                 .fix = std::format("upgrade it to {} or later", kOldestVersion)});
  }
  // The server cannot convert from SQL_ASCII, and its check of the bytes would stop every table at once.
  const char* encoding = PQparameterStatus(handle_.get(), "server_encoding");
  const bool unconverted = encoding != nullptr && std::string_view(encoding) == "SQL_ASCII";
  // Making a slot waits for open transactions as for locks, and holds up nobody. Other waits are cut
  // short, but only after autovacuum has had its second in which to give way.
  query(std::format(R"(SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0;
      SET idle_session_timeout = 0; {} SET lock_timeout = {}; SET client_encoding = {};
      SET search_path = pg_catalog, pg_temp; SET standard_conforming_strings = on; SET row_security = off;
      SET DateStyle = 'ISO, YMD'; SET IntervalStyle = postgres; SET TimeZone = 'UTC';
      SET extra_float_digits = 3; SET bytea_output = hex; SET xmloption = content;
      SET quote_all_identifiers = off; SET default_transaction_isolation = 'read committed';
      SET default_transaction_read_only = off; SET synchronous_commit = local; SET jit = off;
      SET max_parallel_workers_per_gather = 0; SET tcp_keepalives_idle = 60)",
                    version() >= 17 ? "SET transaction_timeout = 0;" : "",
                    kind == Kind::kReplication ? 0 : 2000, unconverted ? "SQL_ASCII" : "UTF8"),
        stop);
}

int Connection::version() const { return PQserverVersion(handle_.get()) / 10'000; }

int Connection::process_id() const { return PQbackendPID(handle_.get()); }

bool Connection::is_reusable() {
  // A server has nothing to say to an idle session but farewell.
  return PQtransactionStatus(handle_.get()) == PQTRANS_IDLE && !wait_for_input(Clock::now(), {});
}

Rows Connection::query(const std::string& sql, const std::stop_token& stop) {
  const Stopwatch watch;
  send(sql);
  Rows rows = receive(stop);
  log::debug("source {}, {:.1f} ms: {:.200}", source_name_, watch.elapsed().count() * 1000, first_line(sql));
  return rows;
}

std::vector<std::string> Connection::print(Oid type, std::span<const std::string_view> values) {
  constexpr std::size_t kPerStatement = 1000;  // A result has at most 1,664 columns.
  std::vector<std::string> texts;
  for (const auto chunk : values | std::views::chunk(kPerStatement)) {
    std::string sql = "SELECT ";
    std::vector<const char*> data;
    std::vector<int> sizes;
    for (const std::string_view value : chunk) {
      data.push_back(value.empty() ? "" : value.data());  // NOLINT(*-stringview-data-usage)
      sizes.push_back(static_cast<int>(value.size()));
      sql += std::format("${},", data.size());
    }
    sql.pop_back();
    const std::vector<Oid> types(data.size(), type);
    const std::vector<int> binary(data.size(), 1);
    if (PQsendQueryParams(handle_.get(), sql.c_str(), static_cast<int>(data.size()), types.data(),
                          data.data(), sizes.data(), binary.data(), 0) == 0) {
      throw_lost();
    }
    Rows rows = receive({});
    std::ranges::move(rows.at(0).texts, std::back_inserter(texts));
  }
  return texts;
}

void Connection::send(const std::string& sql) {
  if (PQsendQuery(handle_.get(), sql.c_str()) == 0) throw_lost();
}

Rows Connection::receive(const std::stop_token& stop) {
  Rows rows;
  std::optional<ServerError> error;
  while (has_result(Deadline::max(), stop)) {
    const Result result(PQgetResult(handle_.get()), PQclear);
    if (!result) break;
    const ExecStatusType status = PQresultStatus(result.get());
    if (status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH) break;
    if (status == PGRES_COPY_IN) throw failure("it ended the stream", "");
    if (status == PGRES_TUPLES_OK) rows = rows_of(result.get());
    if (status == PGRES_FATAL_ERROR && !error) {
      const std::string message = error_field(result.get(), PG_DIAG_MESSAGE_PRIMARY);
      error = failure(message.empty() ? first_line(PQresultErrorMessage(result.get())) : message,
                      error_field(result.get(), PG_DIAG_SQLSTATE));
      if (error_field(result.get(), PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR") break;  // Nothing follows.
    }
  }
  if (error) throw ServerError(*error);
  return rows;
}

bool Connection::has_result(Deadline deadline, const std::stop_token& stop) {
  for (int reads = 0; PQisBusy(handle_.get()) != 0; ++reads) {
    if (reads >= kReadsBeforeWaiting && !wait_for_input(deadline, stop)) return false;
    read_socket();
  }
  return true;
}

Connection::Copy Connection::take_copy_data(std::string_view& message) {
  copy_data_.reset();
  for (int reads = 0;; ++reads) {
    char* data = nullptr;
    const int size = PQgetCopyData(handle_.get(), &data, 1);
    if (size > 0) [[likely]] {
      copy_data_.reset(data);
      message = {data, static_cast<std::size_t>(size)};
      return Copy::kData;
    }
    if (size == -1) return Copy::kEnd;
    if (size < 0) throw_lost();
    if (reads == kReadsBeforeWaiting) return Copy::kPending;
    read_socket();
  }
}

void Connection::put_copy_data(std::string_view message) {
  // NOLINTNEXTLINE(*-stringview-data-usage)
  if (PQputCopyData(handle_.get(), message.data(), static_cast<int>(message.size())) != 1 ||
      PQflush(handle_.get()) != 0) {
    throw_lost();
  }
}

void Connection::end_copy() {
  if (PQputCopyEnd(handle_.get(), nullptr) != 1) throw_lost();
}

void Connection::drain(Deadline deadline) {
  while (Clock::now() < deadline && has_result(deadline, {}) && Result(PQgetResult(handle_.get()), PQclear)) {
  }
}

bool Connection::wait_for_input(Deadline deadline, const std::stop_token& stop) const {
  return wait_for(POLLIN, deadline, stop);
}

bool Connection::wait_for(short events, Deadline deadline, const std::stop_token& stop) const {
  const int alarm = stop.stop_possible() ? eventfd(0, EFD_CLOEXEC) : -1;
  const absl::Cleanup close_alarm = [alarm] {
    if (alarm >= 0) close(alarm);
  };
  const std::stop_callback ring(stop, [alarm] { eventfd_write(alarm, 1); });
  std::array<pollfd, 2> watched{{{.fd = socket_, .events = events}, {.fd = alarm, .events = POLLIN}}};
  while (true) {
    const auto left = std::clamp<Clock::duration>(deadline - Clock::now(), 0s, 1min);
    const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(left).count();
    const int ready = poll(watched.data(), watched.size(), static_cast<int>(milliseconds));
    throw_if_stopped(stop);
    if (ready > 0) return true;
    if (Clock::now() >= deadline) return false;
  }
}

void Connection::read_socket() {
  if (PQconsumeInput(handle_.get()) == 0) throw_lost();
}

ServerError Connection::failure(std::string cause, std::string sqlstate) const {
  const Retry retry = retry_for(sqlstate);
  return {
      {.what = std::format("cannot read source {}", source_name_), .cause = std::move(cause), .retry = retry},
      std::move(sqlstate)};
}

void Connection::throw_lost() const { throw failure(first_line(PQerrorMessage(handle_.get())), ""); }

}  // namespace headrace::postgres
