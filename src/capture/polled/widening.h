#pragma once

#include <optional>

#include "change/type.h"

namespace headrace {

// How the type of a column follows the values that a source without a catalog has shown so far.

// Whether `staged` holds every value of `found` exactly, or as closely as a double is meant to.
[[nodiscard]] bool holds(const Type& staged, const Type& found);
// A type for both, with room to grow. It is text if they have nothing in common.
[[nodiscard]] Type widened(const std::optional<Type>& staged, const Type& found);

}  // namespace headrace
