#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

// The control socket, over which a command is carried out by the process that has the warehouse open.
namespace headrace::serve {

inline constexpr std::size_t kMaxRequests = 64;
inline constexpr std::size_t kMaxRequestBytes = 4 << 20;

using Request = std::vector<std::string>;
using Deadline = std::optional<std::chrono::steady_clock::time_point>;

// A command's stdout and stderr. Either may throw once nobody is reading.
class Output {
 public:
  virtual ~Output() = default;
  virtual void result(std::string_view text) = 0;
  virtual void message(std::string_view text) = 0;
};

// Returns the exit status, or throws. Called from several threads at once.
using Handler = std::function<int(const Request&, Output&, std::stop_token)>;

class ControlServer {
 public:
  // Replaces any socket left in `folder`, so the caller must hold a lock that makes it the only server.
  // Once `closing` is requested, a request that fails before its first result is handed back unanswered.
  ControlServer(const std::filesystem::path& folder, Handler handler, std::stop_token closing);
  // Hands back the requests without a result so far, and gives the others a few seconds to end.
  ~ControlServer();
  ControlServer(const ControlServer&) = delete;
  ControlServer& operator=(const ControlServer&) = delete;

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

// Has the server in `folder` carry out the request, and returns its exit status or throws its Error.
// Nothing if the deadline passed, or if there is no server or it went away before its first result.
[[nodiscard]] std::optional<int> send_request(const std::filesystem::path& folder, const Request& request,
                                              Output& output, Deadline deadline = {});

}  // namespace headrace::serve
