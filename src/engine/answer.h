#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "change/table.h"

namespace headrace {

enum class CellEncoding : std::uint8_t {
  kText,  // As a person reads it, with times in ISO 8601.
  kJson,  // A JSON value: numbers with every digit, lists as arrays, times in ISO 8601.
};

// Takes the result of a user's query as it streams.
class AnswerSink {
 public:
  virtual ~AnswerSink() = default;
  virtual void columns(const std::vector<Column>& columns) = 0;
  // A cell is unset for NULL. The text lives until the call returns.
  virtual void row(std::span<const std::optional<std::string_view>> cells) = 0;
};

}  // namespace headrace
