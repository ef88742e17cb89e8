#include <absl/strings/numbers.h>

#include <format>

#include "serve/channel.h"
#include "serve/control.h"

namespace headrace::serve {
namespace {

int conclude(const Frame& last) {
  if (int status = 0; last.kind == FrameKind::kExit && absl::SimpleAtoi(last.payload, &status)) return status;
  if (const auto parts = unpack(last.payload); last.kind == FrameKind::kError && parts.size() == 4) {
    throw Error({.what = parts[0], .cause = parts[1], .fix = parts[2], .place = parts[3]});
  }
  throw Error({.what = "cannot read the answer of `headrace run`",
               .cause = "it is malformed",
               .fix = "restart it with the same program"});
}

}  // namespace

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
  return read_answer(*channel, output, deadline);
}

std::optional<int> read_answer(Channel& channel, Output& output, Deadline deadline) {
  bool has_results = false;
  while (const std::optional<Frame> frame = channel.receive(deadline)) {
    if (frame->kind == FrameKind::kResult) {
      has_results = true;
      output.result(frame->payload);
    } else if (frame->kind == FrameKind::kMessage) {
      output.message(frame->payload);
    } else {
      return conclude(*frame);
    }
  }
  if (!has_results) return std::nullopt;
  throw Error({.what = "the output is incomplete",
               .cause = "`headrace run` ended while it was answering",
               .fix = "repeat the command"});
}

}  // namespace headrace::serve
