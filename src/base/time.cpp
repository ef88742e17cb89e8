#include "base/time.h"

#include <format>

namespace headrace {

Micros wall_clock() {
  return std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now())
      .time_since_epoch()
      .count();
}

std::string iso_8601(Micros time) {
  return std::format("{:%FT%T}Z", std::chrono::sys_time{std::chrono::microseconds{time}});
}

}  // namespace headrace
