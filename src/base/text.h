#pragma once

#include <iterator>
#include <string>
#include <string_view>

namespace headrace {

// Standard SQL quoting: "a""b" and 'a''b'.
[[nodiscard]] std::string quote_name(std::string_view name);
[[nodiscard]] std::string quote_text(std::string_view text);

// Sixteen hexadecimal digits that are the same for the same text in every version. Not for secrets.
[[nodiscard]] std::string digest(std::string_view text);

template <class Range, class Print>
[[nodiscard]] std::string joined(const Range& items, std::string_view separator, Print print) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text.append(before).append(print(item));
    before = separator;
  }
  return text;
}

template <class Range>
[[nodiscard]] std::string joined(const Range& items, std::string_view separator) {
  return joined(items, separator, [](const auto& item) { return std::string(item); });
}

}  // namespace headrace
