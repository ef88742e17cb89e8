#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "change/position.h"

// The messages of a replication stream, which carry those of pgoutput.
namespace headrace::postgres {

struct LogData {
  std::string_view message;  // Points into the bytes that it came with.
};

struct Keepalive {
  LogOffset offset = 0;
  bool wants_reply = false;
};

[[nodiscard]] std::variant<LogData, Keepalive> parse_stream_message(std::string_view bytes);

[[nodiscard]] std::string status_message(LogOffset received, LogOffset durable);

}  // namespace headrace::postgres
