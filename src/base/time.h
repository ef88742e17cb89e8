#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace headrace {

// Microseconds since 1970-01-01 UTC.
using Micros = std::int64_t;
inline constexpr Micros kMicrosPerDay = 86'400'000'000;

[[nodiscard]] Micros wall_clock();
[[nodiscard]] std::string iso_8601(Micros time);

class Stopwatch {
 public:
  [[nodiscard]] std::chrono::duration<double> elapsed() const {
    return std::chrono::steady_clock::now() - start_;
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace headrace
