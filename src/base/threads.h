#pragma once

#include <cstddef>
#include <functional>
#include <stop_token>

namespace headrace {

using ThreadWork = std::function<void(std::size_t thread, const std::stop_token&)>;

// Runs `work` on `count` threads, and calls `watch` every tenth of a second meanwhile. The first exception
// from any of them stops the rest, and is passed on.
void side_by_side(
    std::size_t count, const std::stop_token& stop, const ThreadWork& work,
    const std::function<void()>& watch = [] {});

}  // namespace headrace
