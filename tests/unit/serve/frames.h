#pragma once

#include <sys/socket.h>

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "serve/channel.h"

// Frames as bytes and back, over a pair of sockets that nothing else can reach. For a few kilobytes only.
namespace headrace::serve {

struct Captured : Output {
  std::string results;
  std::string messages;

  void result(std::string_view text) override { results += text; }
  void message(std::string_view text) override { messages += text; }
};

inline std::array<Descriptor, 2> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) fail_with_errno("cannot make sockets");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

inline std::string bytes_of(const std::vector<Frame>& frames) {
  auto [near, far] = socket_pair();
  Channel channel(std::move(near));
  for (const Frame& frame : frames) channel.send(frame.kind, frame.payload);
  std::string bytes(4096, '\0');
  bytes.resize(static_cast<std::size_t>(recv(far.get(), bytes.data(), bytes.size(), 0)));
  return bytes;
}

// A channel whose other side has sent these bytes and gone.
inline Channel channel_with(std::string_view bytes) {
  auto [near, far] = socket_pair();
  if (!bytes.empty() && send(far.get(), bytes.data(), bytes.size(), 0) < 0) fail_with_errno("cannot send");
  return Channel(std::move(near));
}

}  // namespace headrace::serve
