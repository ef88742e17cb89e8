// A numeric column's type: four bytes of the catalog's modifier, then its `types` setting, if any.
#include "bytes.h"
#include "capture/postgres/column_plan.h"
#include "capture/postgres/wire.h"
#include "target.h"

namespace headrace::fuzz {

using namespace postgres;  // NOLINT(google-build-using-namespace)

std::vector<std::string> seeds() {
  return {int16(12) + int16(6), int32(-1) + "decimal(38, 9)", int32(-1) + "DOUBLE", int32(-1) + "text"};
}

void decode(std::string_view input) {
  constexpr Oid kNumeric = 1700;
  Reader reader(input);
  const CatalogColumn column{.type = kNumeric, .modifier = reader.read<std::int32_t>()};
  const std::string wanted(reader.rest());
  const auto plan =
      plan_column({.types = {{kNumeric, {}}}}, column, wanted.empty() ? std::nullopt : std::optional(wanted));
  if (!plan) throw Error({.what = "no such type"});
  check(plan->scale >= 0 && plan->scale <= plan->width && plan->width <= kDecimalDigits);
  check(plan->codec != Codec::kDecimal || plan->type.scale() == plan->scale);
}

}  // namespace headrace::fuzz
