#include <algorithm>
#include <format>
#include <limits>
#include <thread>
#include <utility>

#include "base/log.h"
#include "capture/postgres/feed.h"

namespace headrace::postgres {
namespace {

using namespace std::chrono_literals;

// A batch ends at so many bytes of log, or so many messages. The server keeps the messages in a temporary
// file until it has them all, and it rereads some log before each batch, so small batches are slow.
constexpr LogOffset kSpan = LogOffset{1} << 30U;
constexpr LogOffset kMessages = 2'000'000;
// An empty batch may lie inside a huge transaction, which the server gathers anew for each batch. The
// next one reaches this much further, but ends early once it has as many messages as a full one.
constexpr LogOffset kLeap = 32;
constexpr LogOffset kLeastBytesPerMessage = 64;
// Advancing the real slot reads the log once more, so it is not done often.
constexpr auto kAdvanceInterval = 10s;

// Consumes a temporary copy of the slot, so that the server can decode ahead of what is durable.
class BatchFeed final : public Feed {
 public:
  BatchFeed(Server& server, const SlotState& slot, LogOffset start, Acknowledged& acknowledged,
            const std::stop_token& stop)
      : server_(server),
        connection_(server.connect(Connection::Kind::kSql, stop)),
        copy_(server.temporary_name()) {
    connection_->query(
        std::format("SET work_mem = '64MB'; SELECT pg_copy_logical_replication_slot('{}', '{}', true)",
                    server.object_name(), copy_),
        stop);
    request(slot, start);
    advancer_ =
        std::jthread([this, &acknowledged, confirmed = slot.confirmed](const std::stop_token& closing) {
          advance_real_slot(confirmed, acknowledged, closing);
        });
  }

  Delivery next(Deadline deadline, const std::stop_token& stop) override {
    try {
      return take(deadline, stop);
    } catch (const ServerError& error) {
      // No room for the temporary file, which is full before any of it is sent.
      if (state_ == State::kFlowing || !error.is(sqlstate::kOutOfResources)) throw;
      log::warning("reading the backlog of source {} as a stream, which is slower: {}",
                   server_.settings().name, error.problem().cause);
      state_ = State::kRefused;
      return take(deadline, stop);
    }
  }

 private:
  enum class State : std::uint8_t { kRequested, kDecoding, kFlowing, kDone, kRefused };

  // A batch grows with what the server rereads before it, which bounds that waste.
  void request(const SlotState& slot, LogOffset start) {
    const LogOffset messages =
        std::max(kMessages, std::min(start - slot.restart, kSpan) / kLeastBytesPerMessage);
    const LogOffset end =
        std::min(slot.head, start + (std::exchange(was_empty_, true) ? kLeap * kSpan : kSpan));
    log::debug("source {}: reading a batch from {} to {}, again from {}", server_.settings().name,
               lsn_text(start), lsn_text(end), lsn_text(slot.restart));
    connection_->send(std::format(
        R"(COPY (SELECT data FROM pg_logical_slot_get_binary_changes('{}', '{}', {}, 'proto_version', '1',
          'publication_names', '{}', 'binary', 'true')) TO STDOUT (FORMAT binary); {})",
        copy_, lsn_text(end), messages, server_.object_name(), slot_state_sql(copy_)));
    parser_ = CopyParser(1);
    state_ = State::kRequested;
  }

  Delivery take(Deadline deadline, const std::stop_token& stop) {
    if (state_ == State::kDone) return {.kind = Delivery::Kind::kEnd};
    if (state_ == State::kRefused) return {.kind = Delivery::Kind::kRefused};
    if (state_ == State::kRequested) {
      if (!connection_->has_result(deadline, stop)) return {};
      connection_->receive(stop);
      state_ = State::kDecoding;
    }
    std::string_view message;
    while (true) {
      const auto state = connection_->take_copy_data(message);
      if (state == Connection::Copy::kEnd) return finish_batch(stop);
      if (state == Connection::Copy::kData) {
        state_ = State::kFlowing;
        if (const Tuple* row = parser_.parse(message)) {
          was_empty_ = false;
          return {.kind = Delivery::Kind::kMessage, .message = row->front().bytes};
        }
        // Once a batch flows, the rest of it is as good as at hand.
      } else if (!connection_->wait_for_input(state_ == State::kFlowing ? Deadline::max() : deadline, stop)) {
        return {};
      }
    }
  }

  Delivery finish_batch(const std::stop_token& stop) {
    const SlotState slot = parse_slot_state(connection_->receive(stop));
    state_ = State::kDone;
    if (is_worth_batching(slot, slot.confirmed)) request(slot, slot.confirmed);
    return {.kind = Delivery::Kind::kOffset, .offset = slot.confirmed};
  }

  // The first call moves only the restart point, which a short catch-up would otherwise never do.
  void advance_real_slot(LogOffset confirmed, Acknowledged& acknowledged, const std::stop_token& closing) {
    for (LogOffset advanced = 0; !closing.stop_requested(); acknowledged.wait_above(
             std::numeric_limits<LogOffset>::max(), Clock::now() + kAdvanceInterval, closing)) {
      const LogOffset durable = std::max(confirmed, acknowledged.get());
      if (durable == advanced) continue;
      try {
        server_.lease(closing)->query(std::format("SELECT pg_replication_slot_advance('{}', '{}')",
                                                  server_.object_name(), lsn_text(durable)),
                                      closing);
        advanced = durable;
      } catch (const Error& error) {
        log::debug("advancing the slot: {}", error.what());
      }
    }
  }

  Server& server_;
  std::unique_ptr<Connection> connection_;
  std::string copy_;
  CopyParser parser_{1};
  State state_ = State::kDone;
  bool was_empty_ = false;
  std::jthread advancer_;
};

}  // namespace

std::unique_ptr<Feed> open_batches(Server& server, const SlotState& slot, LogOffset start,
                                   Acknowledged& acknowledged, const std::stop_token& stop) {
  try {
    return std::make_unique<BatchFeed>(server, slot, start, acknowledged, stop);
  } catch (const Error& error) {
    throw_if_stopped(stop);
    log::debug("cannot read in batches: {}", error.what());
    return nullptr;
  }
}

}  // namespace headrace::postgres
