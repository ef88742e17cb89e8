#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace headrace {

// A value in headrace.toml, with the key that it stands under.
struct Setting {
  enum class Kind : std::uint8_t { kText, kFlag, kList, kSection, kOther };

  std::string key;
  std::size_t line = 0;
  Kind kind = Kind::kOther;
  std::string text;
  bool flag = false;
  std::vector<Setting> children;  // In the file's order.

  [[nodiscard]] std::string place() const;
};

// Throws if the text is not TOML; the message quotes no value.
[[nodiscard]] Setting parse_settings(std::string_view toml);

}  // namespace headrace
