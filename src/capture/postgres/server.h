#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "capture/postgres/connection.h"
#include "project/project.h"

namespace headrace::postgres {

// A borrowed connection. It goes back to its server, which must outlive it.
using Lease = std::unique_ptr<Connection, std::function<void(Connection*)>>;

// One source database: its settings, the name of our objects there, and idle connections to it.
// Use from any thread.
class Server {
 public:
  Server(SourceSettings settings, const std::string& identity);

  [[nodiscard]] const SourceSettings& settings() const { return settings_; }
  // The name of both the slot and the publication. It needs no quoting.
  [[nodiscard]] const std::string& object_name() const { return object_name_; }
  // A name for a temporary slot that no other has.
  [[nodiscard]] std::string temporary_name() const;

  // A connection on which the borrower changes no setting.
  [[nodiscard]] Lease lease(const std::stop_token& stop = {});
  [[nodiscard]] std::unique_ptr<Connection> connect(Connection::Kind kind, const std::stop_token& stop) const;

 private:
  std::unique_ptr<Connection> take_idle();

  SourceSettings settings_;
  std::string object_name_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
};

}  // namespace headrace::postgres
