#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string_view>

#include "capture/postgres/connection.h"
#include "capture/postgres/server.h"
#include "capture/postgres/slot.h"

// The two ways to get pgoutput's messages. The stream has the least delay, but costs the server a send
// per row; batches are several times faster.
namespace headrace::postgres {

// How far the warehouse is durable. Use from any thread.
class Acknowledged {
 public:
  void raise(LogOffset offset);
  [[nodiscard]] LogOffset get() const;
  // Returns the offset once it is above `known`, or at the deadline or a stop.
  LogOffset wait_above(LogOffset known, Deadline deadline, const std::stop_token& stop);

 private:
  mutable std::mutex mutex_;
  std::condition_variable_any raised_;
  LogOffset offset_ = 0;
};

struct Delivery {
  enum class Kind : std::uint8_t {
    kMessage,
    kOffset,   // Every transaction that ends at or before the offset has been sent.
    kNothing,  // The deadline has passed.
    kEnd,      // The backlog is read; go on with the stream.
    kRefused,  // The server cannot make batches; go on with the stream, and stay there.
  };
  Kind kind = Kind::kNothing;
  std::string_view message;  // Lasts until the next call.
  LogOffset offset = 0;
};

// Passes acknowledgements on from a thread of its own. May repeat transactions before its start.
class Feed {
 public:
  virtual ~Feed() = default;
  virtual Delivery next(Deadline deadline, const std::stop_token& stop) = 0;
};

// Sends the last acknowledgement when it is destroyed.
[[nodiscard]] std::unique_ptr<Feed> open_stream(const Server& server, std::unique_ptr<Connection> replication,
                                                LogOffset start, Acknowledged& acknowledged,
                                                const std::stop_token& stop);

// Null if the server has no slot or connection to spare.
[[nodiscard]] std::unique_ptr<Feed> open_batches(Server& server, const SlotState& slot, LogOffset start,
                                                 Acknowledged& acknowledged, const std::stop_token& stop);

// Whether batches would get from `offset` to the head sooner than the stream.
[[nodiscard]] bool is_worth_batching(const SlotState& slot, LogOffset offset);

}  // namespace headrace::postgres
