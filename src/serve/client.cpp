#include <format>

#include "serve/channel.h"
#include "serve/control.h"

namespace headrace::serve {

std::optional<int> send_request(const std::filesystem::path& folder, const Request& request, Output& output,
                                Deadline deadline) {
  const std::string payload = pack(request);
  if (payload.size() > kMaxRequestBytes) {
    throw Error({.what = "the request is too long",
                 .cause = std::format("the limit is {} MiB", kMaxRequestBytes >> 20)});
  }
  std::optional<Channel> channel = Channel::connect_to(folder);
  if (!channel) return std::nullopt;
  // Even if this fails there may be a refusal to read.
  channel->send(FrameKind::kRequest, payload);

  bool has_results = false;
  while (const std::optional<Frame> frame = channel->receive(deadline)) {
    if (frame->kind == FrameKind::kResult) {
      has_results = true;
      output.result(frame->payload);
    } else if (frame->kind == FrameKind::kMessage) {
      output.message(frame->payload);
    } else if (frame->kind == FrameKind::kExit) {
      return std::stoi(frame->payload);
    } else {
      const std::vector<std::string> parts = unpack(frame->payload);
      throw Error({.what = parts.at(0), .cause = parts.at(1), .fix = parts.at(2), .place = parts.at(3)});
    }
  }
  if (!has_results) return std::nullopt;
  throw Error({.what = "the output is incomplete",
               .cause = "`headrace run` ended while it was answering",
               .fix = "repeat the command"});
}

}  // namespace headrace::serve
