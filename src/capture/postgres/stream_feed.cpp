#include <algorithm>
#include <format>
#include <mutex>
#include <thread>
#include <utility>

#include "base/log.h"
#include "capture/postgres/feed.h"
#include "capture/postgres/stream_message.h"

namespace headrace::postgres {
namespace {

using namespace std::chrono_literals;

class StreamFeed final : public Feed {
 public:
  StreamFeed(const Server& server, std::unique_ptr<Connection> replication, LogOffset start,
             Acknowledged& acknowledged, const std::stop_token& stop)
      : server_(server), connection_(std::move(replication)), acknowledged_(acknowledged) {
    const std::chrono::milliseconds timeout(
        connection_
            ->query(
                "SELECT (extract(epoch FROM current_setting('wal_sender_timeout')::interval) * 1000)::bigint",
                stop)
            .at(0)
            .number(0));
    const Clock::duration interval = timeout == 0ms ? 10s : std::min<Clock::duration>(timeout / 4, 10s);
    const std::string command = std::format(
        "START_REPLICATION SLOT {0} LOGICAL {1} (proto_version '1', publication_names '{0}', binary 'true')",
        server.object_name(), lsn_text(start));
    when_slot_is_free([&] { connection_->query(command, stop); }, stop);
    reporter_ = std::jthread([this, interval](const std::stop_token& closing) { report(interval, closing); });
  }

  ~StreamFeed() override {
    reporter_.request_stop();
    reporter_.join();
    try {
      close();
    } catch (const Error& error) {
      log::debug("closing the stream: {}", error.what());
    }
  }

  StreamFeed(const StreamFeed&) = delete;
  StreamFeed& operator=(const StreamFeed&) = delete;

  Delivery next(Deadline deadline, const std::stop_token& stop) override {
    while (true) {
      std::unique_lock lock(mutex_);
      std::string_view message;
      const auto state = connection_->take_copy_data(message);
      if (state == Connection::Copy::kData) [[likely]] {
        return unwrap(message);
      }
      if (state == Connection::Copy::kEnd) {
        connection_->receive(stop);
        throw Error({.what = std::format("cannot read source {}", server_.settings().name),
                     .cause = "the server ended the stream",
                     .retry = Retry::kLater});
      }
      lock.unlock();
      if (Clock::now() >= deadline || !connection_->wait_for_input(deadline, stop)) return {};
    }
  }

 private:
  Delivery unwrap(std::string_view message) {
    const auto parsed = parse_stream_message(message);
    if (const auto* data = std::get_if<LogData>(&parsed)) [[likely]] {
      return {.kind = Delivery::Kind::kMessage, .message = data->message};
    }
    const auto [offset, wants_reply] = std::get<Keepalive>(parsed);
    received_ = std::max(received_, offset);
    // A server that is shutting down waits until all is durable here, or, if we do not say what is, until
    // all has been received. We must not hold it up.
    if (wants_reply) connection_->put_copy_data(status_message(received_, 0));
    return {.kind = Delivery::Kind::kOffset, .offset = offset};
  }

  // Runs beside the reader, which may be held up for longer than the server would wait.
  void report(Clock::duration interval, const std::stop_token& closing) {
    try {
      for (LogOffset durable = acknowledged_.get(); !closing.stop_requested();
           durable = acknowledged_.wait_above(durable, Clock::now() + interval, closing)) {
        const std::scoped_lock lock(mutex_);
        connection_->put_copy_data(status_message(std::max(received_, durable), durable));
      }
    } catch (const Error& error) {
      log::debug("reporting to the source: {}", error.what());  // The reader finds out for itself.
    }
  }

  // The server's answer shows that it has taken the acknowledgement and let go of the slot.
  void close() {
    const LogOffset durable = acknowledged_.get();
    connection_->put_copy_data(status_message(std::max(received_, durable), durable));
    connection_->end_copy();
    const Deadline deadline = Clock::now() + 1s;
    std::string_view message;
    while (Clock::now() < deadline) {
      const auto state = connection_->take_copy_data(message);
      if (state == Connection::Copy::kPending) connection_->wait_for_input(deadline, {});
      if (state != Connection::Copy::kEnd) continue;
      connection_->drain(deadline);
      return;
    }
  }

  const Server& server_;
  std::mutex mutex_;  // Guards the connection and `received_`.
  std::unique_ptr<Connection> connection_;
  LogOffset received_ = 0;
  Acknowledged& acknowledged_;
  std::jthread reporter_;
};

}  // namespace

std::unique_ptr<Feed> open_stream(const Server& server, std::unique_ptr<Connection> replication,
                                  LogOffset start, Acknowledged& acknowledged, const std::stop_token& stop) {
  return std::make_unique<StreamFeed>(server, std::move(replication), start, acknowledged, stop);
}

}  // namespace headrace::postgres
