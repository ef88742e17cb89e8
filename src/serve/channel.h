#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "serve/control.h"
#include "serve/descriptor.h"

namespace headrace::serve {

// A client sends one kRequest. The server sends kResult and kMessage, then one kExit or kError.
enum class FrameKind : char { kRequest = 'q', kResult = 'r', kMessage = 'm', kExit = 'x', kError = 'e' };

struct Frame {
  FrameKind kind;
  std::string payload;
};

// Several texts as one payload. Requires: none holds a zero byte.
[[nodiscard]] std::string pack(const std::vector<std::string>& texts);
[[nodiscard]] std::vector<std::string> unpack(std::string_view payload);

// One connection. A frame is its kind, its length in four bytes, and its payload.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  // Nothing if no server listens in `folder`.
  [[nodiscard]] static std::optional<Channel> connect_to(const std::filesystem::path& folder);

  // False if the other side has gone.
  bool send(FrameKind kind, std::string_view payload);
  // Nothing if the other side has gone, its frame is over kMaxRequestBytes, or the deadline passes.
  [[nodiscard]] std::optional<Frame> receive(Deadline deadline);
  // Ends any send or receive. From any thread.
  void hang_up();

  [[nodiscard]] int descriptor() const { return socket_.get(); }

 private:
  bool read_exactly(std::string& bytes, Deadline deadline);

  Descriptor socket_;
};

// The second half of `send_request`.
[[nodiscard]] std::optional<int> read_answer(Channel& channel, Output& output, Deadline deadline);

// A listening socket that only its owner can open.
[[nodiscard]] Descriptor listen_in(const std::filesystem::path& folder);
[[nodiscard]] std::filesystem::path socket_file(const std::filesystem::path& folder);

}  // namespace headrace::serve
