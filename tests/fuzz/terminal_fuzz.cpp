// A value on its way to a terminal, read as UTF-8 whether or not it is.
#include <absl/strings/ascii.h>

#include <algorithm>

#include "cli/output/text.h"
#include "target.h"

namespace headrace::fuzz {

std::vector<std::string> seeds() { return {"plain", "重庆 e\u0301 \U0001F600", "\x1b[2J\r\n\u0085\u2028"}; }

void decode(std::string_view input) {
  const std::string shown = cli::harmless(input);
  check(std::ranges::none_of(shown, absl::ascii_iscntrl));
  check(cli::harmless(shown) == shown);
  check(cli::display_width(shown) <= shown.size());
}

}  // namespace headrace::fuzz
