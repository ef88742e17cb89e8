#pragma once

#include <string_view>

// PostgreSQL's binary numeric. Both functions throw UnfitValue.
namespace headrace::postgres {

__extension__ using Int128 = __int128;

// The number times 10^scale, exactly.
[[nodiscard]] Int128 numeric_as_decimal(std::string_view bytes, int width, int scale);
// The nearest double.
[[nodiscard]] double numeric_as_double(std::string_view bytes);

}  // namespace headrace::postgres
