#include "project/values.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <format>
#include <initializer_list>
#include <numeric>
#include <utility>
#include <vector>

#include "base/error.h"

namespace headrace {
namespace {

bool is_variable_name(std::string_view name) {
  return !name.empty() && !absl::ascii_isdigit(name.front()) &&
         std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

struct Unit {
  std::initializer_list<std::string_view> spellings;
  double factor;
};

std::optional<std::int64_t> parse_quantity(std::string_view text, std::initializer_list<Unit> units) {
  constexpr double kLargest = 1e15;  // Leaves room to count in thousandths of the result.
  text = absl::StripAsciiWhitespace(text);
  double number = 0;
  const auto [rest, failure] = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  if (failure != std::errc() || std::isnan(number) || number < 0) return std::nullopt;
  const std::string name = absl::AsciiStrToLower(absl::StripAsciiWhitespace({rest, text.end()}));
  for (const Unit& unit : units) {
    if (std::ranges::contains(unit.spellings, name) && number * unit.factor <= kLargest) {
      return std::llround(number * unit.factor);
    }
  }
  return std::nullopt;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::ranges::iota(row, 0U);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replace = diagonal + (absl::ascii_tolower(letter) == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replace, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string expand_variables(std::string_view text) {
  std::string expanded;
  while (!text.empty()) {
    if (absl::ConsumePrefix(&text, "$${")) {
      expanded += "${";
    } else if (absl::ConsumePrefix(&text, "${")) {
      const std::size_t end = text.find('}');
      const std::string name(text.substr(0, end));
      if (end == std::string_view::npos || !is_variable_name(name)) {
        throw Error({.cause = "${ is not followed by a variable's name and }",
                     .fix = "write ${NAME} to read the environment, or $${ for a literal ${"});
      }
      const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): nothing sets one.
      if (value == nullptr) {
        throw Error({.cause = std::format("the environment variable {} is not set", name),
                     .fix = std::format("export {}=...", name)});
      }
      expanded += value;
      text.remove_prefix(end + 1);
    } else {
      expanded += text.front();
      text.remove_prefix(1);
    }
  }
  return expanded;
}

std::string toml_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"${", "$${"}})) {
    quoted += absl::ascii_iscntrl(c) ? std::format("\\u{:04X}", static_cast<int>(c)) : std::string(1, c);
  }
  return quoted + '"';
}

std::optional<std::size_t> parse_bytes(std::string_view text) {
  return parse_quantity(text, {{{"kb", "k"}, 1e3},
                               {{"mb", "m"}, 1e6},
                               {{"gb", "g"}, 1e9},
                               {{"tb", "t"}, 1e12},
                               {{"kib"}, 0x1p10},
                               {{"mib"}, 0x1p20},
                               {{"gib"}, 0x1p30},
                               {{"tib"}, 0x1p40}});
}

std::optional<std::chrono::milliseconds> parse_duration(std::string_view text) {
  return parse_quantity(text, {{{"ms"}, 1},
                               {{"s", "sec", "second", "seconds"}, 1e3},
                               {{"m", "min", "minute", "minutes"}, 60e3},
                               {{"h", "hour", "hours"}, 3600e3},
                               {{"d", "day", "days"}, 86400e3}})
      .transform([](std::int64_t count) { return std::chrono::milliseconds(count); });
}

std::string nearest(std::string_view word, std::span<const std::string> choices) {
  return *std::ranges::min_element(choices, {},
                                   [&](const std::string& choice) { return edit_distance(word, choice); });
}

}  // namespace headrace
