// What a command receives over the control socket.
#include "frames.h"
#include "target.h"

namespace headrace::fuzz {

using enum serve::FrameKind;

std::vector<std::string> seeds() {
  // The error is thrown once a mutation has taken away the frame before it.
  return {serve::bytes_of({{kResult, "a,b\n"}, {kMessage, "stale"}, {kExit, "0"}}),
          serve::bytes_of({{kExit, "2"}, {kError, serve::pack({"what", "cause", "fix", "place"})}})};
}

void decode(std::string_view input) {
  serve::Channel channel = serve::channel_with(input);
  serve::Captured output;
  (void)serve::read_answer(channel, output, {});
  check(output.results.size() + output.messages.size() <= input.size());
}

}  // namespace headrace::fuzz
