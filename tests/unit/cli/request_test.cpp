#include "cli/request.h"

#include <gmock/gmock.h>

namespace headrace::cli {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const Invocation kQuery{.command = "query", .arguments = {""}, .options = {{"--format", "a=b"}}};

TEST(Request, ComesBackAsItWasSent) {
  const Invocation received = from_request(to_request(kQuery), "here");
  EXPECT_EQ(received.command, kQuery.command);
  EXPECT_EQ(received.arguments, kQuery.arguments);
  EXPECT_EQ(received.options, kQuery.options);
}

TEST(Request, OneThatIsCutShortIsAnError) {
  serve::Request request = to_request(kQuery);
  for (request.pop_back(); !request.empty(); request.pop_back()) {
    EXPECT_THAT([&] { (void)from_request(request, "here"); }, ThrowsMessage<Error>(HasSubstr("malformed")));
  }
}

}  // namespace
}  // namespace headrace::cli
