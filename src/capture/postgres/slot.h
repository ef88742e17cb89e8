#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "capture/postgres/connection.h"
#include "capture/postgres/server.h"
#include "capture/source.h"

// The replication slot, and positions in the server's log.
namespace headrace::postgres {

struct SlotState {
  LogOffset head = 0;  // The end of the server's durable log.
  bool exists = false;
  LogOffset restart = 0;    // Decoding starts here,
  LogOffset confirmed = 0;  // and delivers from here.
  bool lost = false;
  bool about_to_be_lost = false;
  bool waits_for_standbys = false;
};

[[nodiscard]] std::string slot_state_sql(const std::string& slot);
[[nodiscard]] SlotState parse_slot_state(const Rows& rows);
[[nodiscard]] SlotState read_slot_state(Connection& connection, const std::string& slot);

[[nodiscard]] GapError gap(const Server& server, const std::string& cause);
// Throws GapError unless the slot can deliver everything after `start`.
void require_continuity(const Server& server, const SlotState& slot, LogOffset start);

// Which log the server writes: its system identifier and timeline.
[[nodiscard]] std::string read_origin(Connection& replication);
// The same. Throws GapError unless that log contains `from`.
[[nodiscard]] std::string require_origin(const Server& server, Connection& replication, const Position& from);

struct NewSlot {
  LogOffset offset = 0;
  std::string snapshot;  // Can be imported until the connection's next command.
};

// Waits for the transactions that are open.
[[nodiscard]] NewSlot create_slot(const Server& server, Connection& replication, const std::string& name,
                                  bool temporary, const std::stop_token& stop);
// Whether there was one.
bool drop_slot(Connection& connection, const std::string& slot, const std::stop_token& stop);

// Repeats the action for some seconds while another process holds the slot, as the server process of a
// killed run does until it notices.
void when_slot_is_free(const std::function<void()>& action, const std::stop_token& stop);

// Commits a message that nobody reads.
inline constexpr std::string_view kMarkerSql = "SELECT pg_logical_emit_message(true, 'headrace', '')";

// The end of a durable record that follows every commit so far.
[[nodiscard]] LogOffset flush_log(Connection& connection);

}  // namespace headrace::postgres
