#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "base/text.h"
#include "project/project.h"

namespace headrace {

// A polled table's fingerprint is JSON. One that another kind of source wrote reads as the default.

template <class Cursor>
[[nodiscard]] Cursor parse_cursor(const std::string& fingerprint) {
  const auto json = nlohmann::json::parse(fingerprint, nullptr, false);
  return json.is_object() && json.contains(Cursor::kKind) ? json.at(Cursor::kKind).template get<Cursor>()
                                                          : Cursor{};
}

template <class Cursor>
[[nodiscard]] std::string print_cursor(const Cursor& cursor) {
  return nlohmann::json{{Cursor::kKind, cursor}}.dump(-1, ' ', false,
                                                      nlohmann::json::error_handler_t::replace);
}

// Changes with the settings that decide what a table's columns and key are.
[[nodiscard]] inline std::string shape_digest(const SourceSettings& source) {
  return digest(
      nlohmann::json{source.exclude_columns, source.types, source.keys, source.operation, source.time}
          .dump());
}

}  // namespace headrace
