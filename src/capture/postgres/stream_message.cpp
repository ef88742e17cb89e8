#include "capture/postgres/stream_message.h"

#include <cstdint>

#include "base/time.h"
#include "capture/postgres/wire.h"

namespace headrace::postgres {

std::variant<LogData, Keepalive> parse_stream_message(std::string_view bytes) {
  Reader reader(bytes);
  const char kind = reader.read<char>();
  if (kind == 'w') [[likely]] {
    reader.bytes(24);  // Two positions and a time.
    return LogData{reader.rest()};
  }
  if (kind != 'k') throw_malformed("it is neither data nor a keepalive");
  const auto offset = reader.read<std::uint64_t>();
  reader.bytes(8);  // The time.
  return Keepalive{.offset = offset, .wants_reply = reader.read<char>() != 0};
}

std::string status_message(LogOffset received, LogOffset durable) {
  std::string message = "r";
  const auto now = static_cast<std::uint64_t>(wall_clock() - kEpochMicros);
  for (const std::uint64_t value : {received, durable, durable, now}) {
    for (int shift = 56; shift >= 0; shift -= 8) message.push_back(static_cast<char>(value >> shift));
  }
  message.push_back('\0');  // No reply is needed.
  return message;
}

}  // namespace headrace::postgres
