// What `run` receives over the control socket. The command is decoded, and not carried out.
#include "cli/request.h"
#include "frames.h"
#include "target.h"

namespace headrace::fuzz {
namespace {

std::string input_for(const cli::Invocation& invocation) {
  return serve::bytes_of({{serve::FrameKind::kRequest, serve::pack(cli::to_request(invocation))}});
}

}  // namespace

std::vector<std::string> seeds() {
  return {input_for({.command = "query", .arguments = {"FROM a"}, .options = {{"--format", "csv"}}}),
          input_for({.command = "verify", .arguments = {"a", "b"}, .options = {{"--repair", ""}}}),
          input_for({.command = "status"})};
}

void decode(std::string_view input) {
  const auto frame = serve::channel_with(input).receive({});
  if (!frame) throw Error({.what = "no frame"});
  const cli::Invocation invocation = cli::from_request(serve::unpack(frame->payload), ".");
  check(invocation.command != "query" || invocation.arguments.size() == 1);
  check(cli::from_request(cli::to_request(invocation), ".").options == invocation.options);
}

}  // namespace headrace::fuzz
