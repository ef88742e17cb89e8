#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capture/source.h"

namespace headrace::debezium {

// Messages come in lanes, each in its own order: the partitions of Kafka's topics, or a file.

struct Message {
  std::string_view key;
  std::string_view value;  // Empty for a tombstone.
  std::int64_t offset = 0;
  std::int64_t next = 0;
  std::int64_t rank = 0;  // Rises, over all lanes, in about the order in which messages were sent.
  Micros sent_at = 0;
};

struct Bounds {
  std::int64_t first = 0;
  std::int64_t end = 0;
  std::string origin;  // Changes if the lane is replaced by another of the same name. May be empty.
};

class Lane {
 public:
  virtual ~Lane() = default;
  // The next message before `end`. It lasts until the next call.
  [[nodiscard]] virtual std::optional<Message> next(std::int64_t end, const std::stop_token& stop) = 0;
};

struct LaneNames {
  std::vector<std::string> data;
  std::optional<std::string> transactions;
};

// Use from any thread. Outlives its lanes.
class Transport {
 public:
  virtual ~Transport() = default;
  [[nodiscard]] virtual LaneNames lanes() = 0;
  [[nodiscard]] virtual Bounds bounds(const std::string& lane) = 0;
  [[nodiscard]] virtual std::unique_ptr<Lane> open(const std::string& lane, std::int64_t from) = 0;
  // Whether a lane may have events of a table with this name.
  [[nodiscard]] virtual bool may_carry(const std::string& lane, const std::string& table) const = 0;
  [[nodiscard]] virtual bool mixes_tables() const = 0;
};

[[nodiscard]] std::unique_ptr<Transport> open_file(const SourceSettings& source);
[[nodiscard]] std::unique_ptr<Transport> open_kafka(const SourceSettings& source);

}  // namespace headrace::debezium
