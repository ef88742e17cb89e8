#include "base/log.h"

#include <spdlog/cfg/env.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <array>

namespace headrace::log {
namespace {

spdlog::logger& logger() {
  static const auto instance = [] {
    auto made = spdlog::stderr_color_mt("headrace");
    made->set_pattern("%H:%M:%S.%e %^%l%$ %v");
    spdlog::cfg::load_env_levels("HEADRACE_LOG");
    return made;
  }();
  return *instance;
}

spdlog::level::level_enum spdlog_level(Level level) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                               spdlog::level::err};
  return kLevels.at(std::to_underlying(level));
}

}  // namespace

bool shows(Level level) { return logger().should_log(spdlog_level(level)); }

void write(Level level, std::string_view message) { logger().log(spdlog_level(level), message); }

}  // namespace headrace::log
