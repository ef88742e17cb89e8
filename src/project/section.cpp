#include "project/section.h"

#include <algorithm>
#include <format>
#include <utility>

#include "base/text.h"
#include "project/values.h"

namespace headrace {
namespace {

using Kind = Setting::Kind;

Problem bad_value(std::string_view key, const Setting& at, std::string cause, std::string fix) {
  return {.what = std::format("cannot use `{}`", key),
          .cause = std::move(cause),
          .fix = std::move(fix),
          .place = at.place()};
}

std::string_view expectation(Kind kind) {
  switch (kind) {
    case Kind::kText: return "text in quotes";
    case Kind::kFlag: return "true or false, without quotes";
    case Kind::kList: return R"(a list, as in ["a", "b"])";
    default: return "a section, as in [warehouse], [sources.NAME] or [models.NAME]";
  }
}

}  // namespace

void Section::allow(const std::vector<std::string>& keys, const std::vector<std::string>& unsupported) const {
  for (const Setting& child : setting_->children) {
    if (std::ranges::contains(unsupported, child.key)) {
      refuse(child.key, "it is not supported by this version", "remove it");
    } else if (!std::ranges::contains(keys, child.key)) {
      problems_->push_back({.what = std::format("unknown key `{}`", child.key),
                            .cause = "the keys here are " + joined(keys, ", "),
                            .fix = std::format("did you mean `{}`?", nearest(child.key, keys)),
                            .place = child.place()});
    }
  }
}

const Setting* Section::find(std::string_view key) const {
  const auto found = std::ranges::find(setting_->children, key, &Setting::key);
  return found == setting_->children.end() ? nullptr : &*found;
}

std::optional<std::string> Section::text(std::string_view key) const { return expanded(find(key)); }

std::optional<bool> Section::flag(std::string_view key) const {
  const Setting* setting = find(key);
  return has_kind(setting, Kind::kFlag) ? std::optional(setting->flag) : std::nullopt;
}

std::optional<std::vector<std::string>> Section::texts(std::string_view key) const {
  const Setting* list = find(key);
  if (!has_kind(list, Kind::kList)) return std::nullopt;
  std::vector<std::string> items;
  for (const Setting& item : list->children) {
    auto text = expanded(&item);
    if (!text) return std::nullopt;
    items.push_back(std::move(*text));
  }
  return items;
}

std::optional<std::chrono::milliseconds> Section::milliseconds(std::string_view key,
                                                               std::chrono::milliseconds least) const {
  const auto written = text(key);
  if (!written) return std::nullopt;
  const auto duration = parse_duration(*written);
  if (duration && *duration >= least) return duration;
  refuse(key,
         duration ? std::format("it must be at least {}s", std::chrono::duration<double>(least).count())
                  : "it is not a duration",
         R"(write one number and its unit, as in "90s", "15m", "24h" or "7d")");
  return std::nullopt;
}

std::optional<std::string> Section::choice(std::string_view key,
                                           const std::vector<std::string>& choices) const {
  auto written = text(key);
  if (!written || std::ranges::contains(choices, *written)) return written;
  refuse(key, "it must be one of " + joined(choices, ", ", toml_string));
  return std::nullopt;
}

std::map<std::string, std::vector<std::string>> Section::list_map(std::string_view key) const {
  std::map<std::string, std::vector<std::string>> map;
  const Setting* setting = find(key);
  if (setting == nullptr) return map;
  if (setting->kind != Kind::kSection) {
    refuse(key, R"(it must map names to lists, as in { a = ["b", "c"] })");
    return map;
  }
  for (const Setting& child : setting->children) {
    if (auto list = Section(*setting, *problems_).texts(child.key)) map.emplace(child.key, std::move(*list));
  }
  return map;
}

std::map<std::string, std::string> Section::text_map(std::string_view key) const {
  std::map<std::string, std::string> map;
  if (const Setting* setting = find(key); setting != nullptr && setting->kind == Kind::kSection) {
    collect(*setting, "", map);
  } else if (setting != nullptr) {
    refuse(key, R"(it must map names to text, as in { "a" = "b" })");
  }
  return map;
}

std::optional<Section> Section::section(std::string_view key) const {
  const Setting* setting = find(key);
  return has_kind(setting, Kind::kSection) ? std::optional(Section(*setting, *problems_)) : std::nullopt;
}

std::vector<Section> Section::sections(std::string_view key) const {
  std::vector<Section> found;
  if (const Setting* group = find(key); has_kind(group, Kind::kSection)) {
    for (const Setting& child : group->children) {
      if (child.kind == Kind::kSection) {
        found.emplace_back(child, *problems_);
      } else {
        problems_->push_back(bad_value(child.key, child, std::format("[{}] holds only named sections", key),
                                       std::format("put it under [{}.NAME]", key)));
      }
    }
  }
  return found;
}

void Section::refuse(std::string_view key, std::string cause, std::string fix) const {
  const Setting* setting = find(key);
  problems_->push_back(
      bad_value(key, setting != nullptr ? *setting : *setting_, std::move(cause), std::move(fix)));
}

bool Section::has_kind(const Setting* setting, Kind kind) const {
  if (setting == nullptr) return false;
  if (setting->kind == kind) return true;
  problems_->push_back(
      bad_value(setting->key, *setting, std::format("it must be {}", expectation(kind)), ""));
  return false;
}

std::optional<std::string> Section::expanded(const Setting* setting) const {
  if (!has_kind(setting, Kind::kText)) return std::nullopt;
  try {
    std::string text = expand_variables(setting->text);
    if (text.empty()) throw Error({.cause = "it is empty"});
    if (text.contains('\0')) throw Error({.cause = "it holds a zero byte"});
    return text;
  } catch (const Error& error) {
    problems_->push_back(bad_value(setting->key, *setting, error.problem().cause, error.problem().fix));
    return std::nullopt;
  }
}

void Section::collect(const Setting& section, const std::string& prefix,
                      std::map<std::string, std::string>& map) const {
  for (const Setting& child : section.children) {
    if (child.kind == Kind::kSection) {
      collect(child, prefix + child.key + ".", map);
    } else if (auto text = expanded(&child); text && !map.emplace(prefix + child.key, *text).second) {
      problems_->push_back(bad_value(prefix + child.key, child, "it is set twice", ""));
    }
  }
}

}  // namespace headrace
