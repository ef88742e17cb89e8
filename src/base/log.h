#pragma once

#include <format>
#include <string_view>
#include <utility>

// Lines on stderr. HEADRACE_LOG=debug shows every statement with its duration.
namespace headrace::log {

enum class Level : unsigned char { kDebug, kInfo, kWarning, kError };

[[nodiscard]] bool shows(Level level);
void write(Level level, std::string_view message);

template <class... Args>
void debug(std::format_string<Args...> format, Args&&... args) {
  if (shows(Level::kDebug)) write(Level::kDebug, std::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void info(std::format_string<Args...> format, Args&&... args) {
  write(Level::kInfo, std::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warning(std::format_string<Args...> format, Args&&... args) {
  write(Level::kWarning, std::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void error(std::format_string<Args...> format, Args&&... args) {
  write(Level::kError, std::format(format, std::forward<Args>(args)...));
}

}  // namespace headrace::log
