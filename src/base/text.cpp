#include "base/text.h"

#include <absl/strings/str_replace.h>
#include <xxhash.h>

#include <format>

namespace headrace {

std::string quote_name(std::string_view name) {
  return std::format("\"{}\"", absl::StrReplaceAll(name, {{"\"", "\"\""}}));
}

std::string quote_text(std::string_view text) {
  return std::format("'{}'", absl::StrReplaceAll(text, {{"'", "''"}}));
}

std::string digest(std::string_view text) {
  return std::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

}  // namespace headrace
