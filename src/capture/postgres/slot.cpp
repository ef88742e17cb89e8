#include "capture/postgres/slot.h"

#include <absl/strings/str_split.h>

#include <format>
#include <thread>
#include <utility>
#include <vector>

#include "base/text.h"

namespace headrace::postgres {
namespace {

using namespace std::chrono_literals;

// Where the server left the timeline, if it is one of its ancestors.
std::optional<LogOffset> fork_point(Connection& replication, const std::string& current,
                                    const std::string& timeline) {
  if (current == "1") return std::nullopt;
  const Rows history = replication.query(std::format("TIMELINE_HISTORY {}", current));
  for (const std::string_view line : absl::StrSplit(history.at(0).text(1), '\n')) {
    const std::vector<std::string_view> fields = absl::StrSplit(line, '\t');
    if (fields.size() > 1 && fields[0] == timeline) return parse_lsn(fields[1]);
  }
  return std::nullopt;
}

}  // namespace

std::string slot_state_sql(const std::string& slot) {
  return std::format(
      R"(SELECT pg_current_wal_flush_lsn(), slot_name IS NOT NULL, restart_lsn, confirmed_flush_lsn,
        wal_status = 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL,
        wal_status = 'unreserved' OR safe_wal_size < (pg_current_wal_flush_lsn() - restart_lsn) / 4,
        current_setting('synchronized_standby_slots', true) <> ''
      FROM (SELECT) one LEFT JOIN pg_replication_slots s
        ON slot_name = {} AND database = current_database() AND plugin = 'pgoutput')",
      quote_text(slot));
}

SlotState parse_slot_state(const Rows& rows) {
  const Row& row = rows.at(0);
  return {.head = row.lsn(0),
          .exists = row.flag(1),
          .restart = row.lsn(2),
          .confirmed = row.lsn(3),
          .lost = row.flag(4),
          .about_to_be_lost = row.flag(5),
          .waits_for_standbys = row.flag(6)};
}

SlotState read_slot_state(Connection& connection, const std::string& slot) {
  return parse_slot_state(connection.query(slot_state_sql(slot)));
}

GapError gap(const Server& server, const std::string& cause) {
  return GapError({.what = std::format("cannot go on with slot {} of source {}", server.object_name(),
                                       server.settings().name),
                   .cause = cause,
                   .fix = "the source's tables have to be copied again"});
}

void require_continuity(const Server& server, const SlotState& slot, LogOffset start) {
  if (!slot.exists) throw gap(server, "the slot no longer exists");
  if (slot.lost) throw gap(server, "the server has invalidated the slot and discarded its log");
  // Asked for less, the server would skip ahead without a word.
  if (slot.confirmed > start) {
    throw gap(server,
              std::format("the slot is at {}, ahead of the warehouse at {}, so it was recreated or the "
                          "warehouse was restored",
                          lsn_text(slot.confirmed), lsn_text(start)));
  }
  if (slot.head < start) {
    throw gap(server,
              std::format("the log ends at {}, before the warehouse at {}, so the source was restored",
                          lsn_text(slot.head), lsn_text(start)));
  }
}

std::string read_origin(Connection& replication) {
  const Row identity = replication.query("IDENTIFY_SYSTEM").at(0);
  return std::format("{}:{}", identity.text(0), identity.number(1));
}

std::string require_origin(const Server& server, Connection& replication, const Position& from) {
  std::string origin = read_origin(replication);
  if (origin == from.origin) return origin;
  const std::pair<std::string, std::string> was = absl::StrSplit(from.origin, ':');
  const std::pair<std::string, std::string> is = absl::StrSplit(origin, ':');
  if (was.first != is.first)
    throw gap(server, "the server is not the one that the warehouse was filled from");
  if (fork_point(replication, is.second, was.second).value_or(0) < from.offset) {
    throw gap(server,
              std::format("after a failover or a restore, the server's timeline {} does not contain the "
                          "warehouse's position {}",
                          is.second, lsn_text(from.offset)));
  }
  return origin;
}

NewSlot create_slot(const Server& server, Connection& replication, const std::string& name, bool temporary,
                    const std::stop_token& stop) {
  const bool failover = !temporary && replication.version() >= 17;
  try {
    const Row row =
        replication
            .query(std::format("CREATE_REPLICATION_SLOT {} {} LOGICAL pgoutput {}", name,
                               temporary ? "TEMPORARY" : "",
                               failover ? "(SNAPSHOT 'export', FAILOVER true)" : "EXPORT_SNAPSHOT"),
                   stop)
            .at(0);
    return {.offset = row.lsn(1), .snapshot = row.text(2)};
  } catch (const ServerError& error) {
    if (!error.is(sqlstate::kLimitReached)) throw;
    throw Error(
        {.what = std::format("cannot take a snapshot of source {}", server.settings().name),
         .cause = "that needs a replication slot, and all are in use",
         .fix = "drop a slot that nothing reads, or raise max_replication_slots and restart the server",
         .retry = Retry::kLater});
  }
}

bool drop_slot(Connection& connection, const std::string& slot, const std::stop_token& stop) {
  const std::string sql =
      std::format("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = {}",
                  quote_text(slot));
  bool existed = false;
  when_slot_is_free([&] { existed = !connection.query(sql, stop).empty(); }, stop);
  return existed;
}

void when_slot_is_free(const std::function<void()>& action, const std::stop_token& stop) {
  const Deadline deadline = Clock::now() + 10s;
  for (auto pause = 5ms;; pause = std::min(2 * pause, 200ms)) {
    try {
      action();
      return;
    } catch (const ServerError& error) {
      if (!error.is(sqlstate::kInUse) || Clock::now() > deadline) throw;
    }
    std::this_thread::sleep_for(pause);
    throw_if_stopped(stop);
  }
}

LogOffset flush_log(Connection& connection) {
  const Row row =
      connection
          .query(
              "SELECT pg_current_wal_insert_lsn(), pg_current_wal_flush_lsn(), "
              "current_setting('wal_block_size'), pg_size_bytes(current_setting('wal_segment_size'))")
          .at(0);
  // At the start of a page, the insert position lies behind a header that no record has reached yet.
  constexpr LogOffset kPageHeader = 24;
  constexpr LogOffset kSegmentHeader = 40;
  LogOffset end = row.lsn(0);
  if (end % static_cast<LogOffset>(row.number(3)) == kSegmentHeader) {
    end -= kSegmentHeader;
  } else if (end % static_cast<LogOffset>(row.number(2)) == kPageHeader) {
    end -= kPageHeader;
  }
  // The unflushed part may hold asynchronous commits, and nothing else need flush it soon. A commit of
  // ours does, unless somebody else's has by now.
  if (row.lsn(1) < end) {
    connection.query(std::format("{} WHERE pg_current_wal_flush_lsn() < '{}'", kMarkerSql, lsn_text(end)));
  }
  return end;
}

}  // namespace headrace::postgres
