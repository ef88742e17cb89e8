#include "serve/channel.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <format>

#include "base/text.h"

namespace headrace::serve {
namespace {

constexpr std::size_t kHeaderBytes = 1 + sizeof(std::uint32_t);

// Calls bind or connect. An address holds only 108 bytes, so it names the folder by a descriptor.
bool address(const Descriptor& socket, const std::filesystem::path& folder, decltype(connect) call) {
  const Descriptor handle(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!handle) return false;
  sockaddr_un name{.sun_family = AF_UNIX};
  socket_file(std::format("/proc/self/fd/{}", handle.get()))
      .native()
      .copy(name.sun_path, sizeof name.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) == 0;
}

Descriptor new_socket(int flags) {
  Descriptor made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (!made) fail_with_errno("cannot make a socket");
  return made;
}

}  // namespace

std::string pack(const std::vector<std::string>& texts) { return joined(texts, std::string_view("\0", 1)); }

std::vector<std::string> unpack(std::string_view payload) { return absl::StrSplit(payload, '\0'); }

std::filesystem::path socket_file(const std::filesystem::path& folder) { return folder / "control.sock"; }

Descriptor listen_in(const std::filesystem::path& folder) {
  Descriptor socket = new_socket(SOCK_NONBLOCK);
  const std::filesystem::path file = socket_file(folder);
  unlink(file.c_str());
  // Nobody can connect before `listen`, by when the mode is set.
  if (!address(socket, folder, bind) || chmod(file.c_str(), S_IRUSR | S_IWUSR) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0) {
    fail_with_errno("cannot listen on ", file.native());
  }
  return socket;
}

std::optional<Channel> Channel::connect_to(const std::filesystem::path& folder) {
  Descriptor socket = new_socket(0);
  if (address(socket, folder, connect)) return Channel(std::move(socket));
  if (errno == ENOENT || errno == ENOTDIR || errno == ECONNREFUSED || errno == EINTR) return std::nullopt;
  fail_with_errno("cannot open ", socket_file(folder).native());
}

bool Channel::send(FrameKind kind, std::string_view payload) {
  std::string frame(kHeaderBytes, std::to_underlying(kind));
  const auto length = static_cast<std::uint32_t>(payload.size());
  std::memcpy(&frame[1], &length, sizeof length);
  frame += payload;
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t sent = TEMP_FAILURE_RETRY(::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent < 0) return false;
    rest.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

std::optional<Frame> Channel::receive(Deadline deadline) {
  std::string header(kHeaderBytes, 0);
  if (!read_exactly(header, deadline)) return std::nullopt;
  std::uint32_t length = 0;
  std::memcpy(&length, &header[1], sizeof length);
  if (length > kMaxRequestBytes) return std::nullopt;
  Frame frame{.kind = static_cast<FrameKind>(header[0]), .payload = std::string(length, 0)};
  if (!read_exactly(frame.payload, deadline)) return std::nullopt;
  return frame;
}

void Channel::hang_up() { shutdown(socket_.get(), SHUT_RDWR); }

bool Channel::read_exactly(std::string& bytes, Deadline deadline) {
  using namespace std::chrono_literals;
  for (std::size_t done = 0; done < bytes.size();) {
    if (deadline) {
      const auto left =
          std::chrono::ceil<std::chrono::milliseconds>(*deadline - std::chrono::steady_clock::now());
      if (left <= 0ms) return false;
      pollfd readable{.fd = socket_.get(), .events = POLLIN};
      if (poll(&readable, 1, static_cast<int>(std::min(left, 60'000ms).count())) <= 0) continue;
    }
    const ssize_t got = TEMP_FAILURE_RETRY(read(socket_.get(), &bytes[done], bytes.size() - done));
    if (got <= 0) return false;
    done += static_cast<std::size_t>(got);
  }
  return true;
}

}  // namespace headrace::serve
