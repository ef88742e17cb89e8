// The frames of a replication stream.
#include "bytes.h"
#include "capture/postgres/stream_message.h"
#include "target.h"

namespace headrace::fuzz {

std::vector<std::string> seeds() {
  const std::string position_and_time = postgres::int64(100) + postgres::int64(7);
  return {"w" + postgres::int64(90) + position_and_time + "B", "k" + position_and_time + "\1"};
}

void decode(std::string_view input) {
  const auto parsed = postgres::parse_stream_message(input);
  if (const auto* data = std::get_if<postgres::LogData>(&parsed)) check(data->message == input.substr(25));
}

}  // namespace headrace::fuzz
