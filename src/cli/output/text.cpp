#include "cli/output/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <format>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace headrace::cli {
namespace {

bool is_plain(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

struct Control {
  unsigned code = 0;
  std::size_t bytes = 0;  // None if the text starts with an ordinary character.
};

Control leading_control(std::string_view text) {
  const auto byte = [&](std::size_t i) { return i < text.size() ? static_cast<unsigned char>(text[i]) : 0U; };
  if (absl::ascii_iscntrl(text.front())) return {byte(0), 1};
  if (byte(0) == 0xC2 && byte(1) >= 0x80 && byte(1) <= 0x9F) return {byte(1), 2};
  if (byte(0) == 0xE2) {
    // Line separators, and overrides of the writing direction.
    const unsigned code = 0x2000U | (byte(1) & 0x3FU) << 6U | (byte(2) & 0x3FU);
    if (text.size() >= 3 && ((code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069)))
      return {code, 3};
  }
  return {};
}

std::string spelled(unsigned code) {
  switch (code) {
    case '\n': return "\\n";
    case '\r': return "\\r";
    case '\t': return "\\t";
    default: return code < 0x80 ? std::format("\\x{:02x}", code) : std::format("\\u{:04x}", code);
  }
}

}  // namespace

std::string harmless(std::string_view text) {
  if (is_plain(text)) return std::string(text);
  std::string shown;
  while (!text.empty()) {
    const Control control = leading_control(text);
    if (control.bytes == 0) {
      shown += text.front();
    } else {
      shown += spelled(control.code);
    }
    text.remove_prefix(std::max<std::size_t>(control.bytes, 1));
  }
  return shown;
}

std::string harmless_lines(std::string_view text) {
  return joined(absl::StrSplit(text, '\n'), "\n", harmless);
}

std::size_t display_width(std::string_view text) {
  if (is_plain(text)) return text.size();
  // The formatter knows Unicode's widths, and tells them only through the padding that it adds.
  const std::size_t padding = std::formatted_size("{:{}}", text, text.size()) - text.size();
  return text.size() - padding;
}

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string json_strings(const std::vector<std::string>& texts) {
  return "[" + joined(texts, ",", json_string) + "]";
}

}  // namespace headrace::cli
