// A source's URL. It is only parsed: nothing connects to it.
#include "capture/source.h"
#include "target.h"

namespace headrace::fuzz {

std::vector<std::string> seeds() {
  return {"postgresql://ann:se%40cret@db.invalid:5/shop?sslmode=require",
          "postgres://[::1]:5,db.invalid/shop?pass%77ord=secret&user=ann&sslpassword=secret",
          R"(dbname=shop password='se \'cret' host=db.invalid)"};
}

void decode(std::string_view input) {
  const SourceAddress address = source_address(std::string(input));
  try {
    check(!source_address(address.url_without_password).had_password);
  } catch (const Error&) {
    check(false);  // `init` would write a URL that nothing can read.
  }
}

}  // namespace headrace::fuzz
