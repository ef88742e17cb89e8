#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "capture/postgres/catalog.h"
#include "change/table.h"
#include "change/type.h"

namespace headrace::postgres {

inline constexpr int kDecimalDigits = 38;
inline constexpr Oid kTextOid = 25;

// How a value's bytes are read.
enum class Codec : std::uint8_t {
  kBoolean,
  kInt16,
  kInt32,
  kInt64,
  kUint32,
  kFloat,
  kDouble,
  kDecimal,
  kNumericAsDouble,
  kText,
  kEnum,
  kJson,
  kJsonb,
  kBytes,
  kUuid,
  kDate,
  kTime,
  kTimestamp,
  kTimestampTz,
  kInterval,
  kPrinted,  // Not by us: the server turns them into its text.
};

// How one column is staged.
struct ColumnPlan {
  std::string name;
  Type type;
  Codec codec = Codec::kPrinted;
  bool is_list = false;       // Then the codec is that of the elements.
  Oid source_type = 0;        // As declared.
  Oid base_type = 0;          // The same without domains.
  bool sent_as_text = false;  // The type has no binary form.
  int width = 0;              // Of a decimal.
  int scale = 0;
  bool scale_from_data = false;

  void set_decimal(int new_width, int new_scale);
};

// Nothing if the column cannot be staged as `wanted`, which is a value of the `types` setting.
[[nodiscard]] std::optional<ColumnPlan> plan_column(const Catalog& catalog, const CatalogColumn& column,
                                                    const std::optional<std::string>& wanted);

// For a computed value that arrives as the type's own twin.
[[nodiscard]] ColumnPlan plan_result(const Column& column);

// The scale for numbers with so many digits before and after the point, with room to grow where it fits.
[[nodiscard]] int scale_for(int whole_digits, int fraction_digits);

}  // namespace headrace::postgres
