#include "target.h"

#include <absl/strings/str_split.h>

#include <cstdlib>
#include <iostream>

#include "base/text.h"

namespace headrace::fuzz {

constexpr std::string_view kSeparator = "\xF5\xF6";

void check(bool condition, std::source_location place) {
  if (condition) return;
  std::cerr << place.file_name() << ':' << place.line() << ": the check failed\n";
  std::abort();
}

std::string join_messages(const std::vector<std::string>& messages) { return joined(messages, kSeparator); }

std::vector<std::string> split_messages(std::string_view input) { return absl::StrSplit(input, kSeparator); }

}  // namespace headrace::fuzz
