#pragma once

// The library picks its own vector code at run time. These inline copies are unused, and clang-tidy cannot
// parse them.
#define SIMDJSON_IMPLEMENTATION_ICELAKE 0   // NOLINT
#define SIMDJSON_IMPLEMENTATION_HASWELL 0   // NOLINT
#define SIMDJSON_IMPLEMENTATION_WESTMERE 0  // NOLINT
#define SIMDJSON_EXPERIMENTAL_HAS_SSE2 0    // NOLINT
#include <simdjson.h>                       // IWYU pragma: export
