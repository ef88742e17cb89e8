#include "capture/postgres/server.h"

#include <absl/strings/ascii.h>

#include <format>
#include <random>
#include <utility>

#include "base/text.h"

namespace headrace::postgres {
namespace {

constexpr std::size_t kIdleConnections = 2;

std::string name_for(const std::string& source, const std::string& identity) {
  // A name has 63 bytes, and a temporary slot's needs 9 of them for its suffix.
  constexpr std::size_t kRoom = 28;
  std::string readable = absl::AsciiStrToLower(source.substr(0, kRoom));
  for (char& letter : readable) {
    if (!absl::ascii_isalnum(static_cast<unsigned char>(letter))) letter = '_';
  }
  return std::format("headrace_{}_{}", readable, digest(identity + "/" + source));
}

}  // namespace

Server::Server(SourceSettings settings, const std::string& identity)
    : settings_(std::move(settings)), object_name_(name_for(settings_.name, identity)) {}

std::string Server::temporary_name() const {
  return std::format("{}_{:08x}", object_name_, std::random_device()());
}

Lease Server::lease(const std::stop_token& stop) {
  auto connection = take_idle();
  if (!connection) connection = connect(Connection::Kind::kSql, stop);
  return {connection.release(), [this](Connection* borrowed) {
            std::unique_ptr<Connection> returned(borrowed);
            if (!returned->is_reusable()) return;
            const std::scoped_lock lock(mutex_);
            if (idle_.size() < kIdleConnections) idle_.push_back(std::move(returned));
          }};
}

std::unique_ptr<Connection> Server::connect(Connection::Kind kind, const std::stop_token& stop) const {
  return std::make_unique<Connection>(settings_, kind, stop);
}

std::unique_ptr<Connection> Server::take_idle() {
  const std::scoped_lock lock(mutex_);
  while (!idle_.empty()) {
    auto connection = std::move(idle_.back());
    idle_.pop_back();
    if (connection->is_reusable()) return connection;
  }
  return nullptr;
}

}  // namespace headrace::postgres
