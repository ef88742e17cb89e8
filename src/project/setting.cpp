#include "project/setting.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <format>

#include "project/project.h"
#include "project/toml.h"

namespace headrace {
namespace {

Setting convert(std::string_view key, const toml::node& node) {
  Setting setting{.key = std::string(key), .line = node.source().begin.line};
  if (const auto* text = node.as_string()) {
    setting.kind = Setting::Kind::kText;
    setting.text = text->get();
  } else if (const auto* flag = node.as_boolean()) {
    setting.kind = Setting::Kind::kFlag;
    setting.flag = flag->get();
  } else if (const auto* list = node.as_array()) {
    setting.kind = Setting::Kind::kList;
    for (const toml::node& item : *list) setting.children.push_back(convert(key, item));
  } else if (const auto* section = node.as_table()) {
    setting.kind = Setting::Kind::kSection;
    for (const auto& [name, value] : *section) setting.children.push_back(convert(name.str(), value));
    std::ranges::stable_sort(setting.children, {}, &Setting::line);
  }
  return setting;
}

// The parser quotes the input at which it stopped, and that may be part of a password.
std::string without_input(std::string_view description) {
  if (description.contains("cannot redefine")) return std::string(description);  // Quotes only a key.
  description = description.substr(0, description.find(", saw "));
  const std::size_t first = description.find('\'');
  if (first == std::string_view::npos || description.substr(0, first).contains("expected")) {
    return std::string(description);
  }
  return std::format("{}...{}", description.substr(0, first + 1),
                     description.substr(description.rfind('\'')));
}

// Text pasted from a web page or a word processor looks right and is not.
std::string lookalike_in(std::string_view toml, std::size_t line) {
  const std::vector<std::string_view> lines = absl::StrSplit(toml, '\n');
  const std::string_view text = lines[std::clamp<std::size_t>(line, 1, lines.size()) - 1];
  if (text.contains("\u00A0")) return "; the line has a no-break space";
  return text.contains("\u201C") || text.contains("\u2018") ? "; the line has curly quotes" : "";
}

}  // namespace

std::string Setting::place() const { return std::format("{}:{}", kProjectFile, line); }

Setting parse_settings(std::string_view toml) {
  try {
    return convert("", toml::parse(toml));
  } catch (const toml::parse_error& error) {
    const toml::source_position where = error.source().begin;
    throw Error({.what = std::format("invalid TOML at column {}", where.column),
                 .cause = without_input(error.description()) + lookalike_in(toml, where.line),
                 .fix = R"(write each setting once, as key = "text", key = ["a", "b"] or key = true)",
                 .place = Setting{.line = where.line}.place()});
  }
}

}  // namespace headrace
