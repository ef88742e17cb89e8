#pragma once

#include <optional>
#include <string>
#include <vector>

#include "capture/debezium/json.h"
#include "capture/polled/column_builder.h"
#include "change/table.h"

namespace headrace::debezium {

using Json = simdjson::dom::element;

// What a schema says of one column.
struct Field {
  enum class Encoding : std::uint8_t { kPlain, kBytes, kDecimal, kSinceEpoch, kTimeOfDay };

  std::string name;
  std::optional<Type> type;  // Unset where only the values tell.
  Encoding encoding = Encoding::kPlain;
  std::int64_t nanos = 0;  // In one unit of a time.
  int scale = 0;
};

using Fields = std::vector<Field>;

// From the schema of a row.
[[nodiscard]] Fields fields_of(Json schema);
// For events without a schema, from the type that the settings declare.
[[nodiscard]] Field guess_field(const Column& column);

// Whether the source left the value out, because it has not changed.
[[nodiscard]] bool is_unavailable(Json value);
[[nodiscard]] bool lacks_value(Json row);
// The narrowest. Unset for NULL.
[[nodiscard]] std::optional<Type> type_of(const Field& field, Json value);
// Returns whether the column holds the value.
[[nodiscard]] bool add_value(ColumnBuilder& column, const Field& field, Json value);

// Requires: it is an object.
[[nodiscard]] inline simdjson::dom::object members_of(Json object) {
  return object.get_object().value_unsafe();
}
// A member's value, or else empty or zero.
[[nodiscard]] std::string_view text_at(Json object, std::string_view name);
[[nodiscard]] std::int64_t number_at(Json object, std::string_view name);
[[nodiscard]] std::optional<Json> object_at(Json object, std::string_view name);

}  // namespace headrace::debezium
