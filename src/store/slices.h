#pragma once

#include <functional>

#include "engine/engine.h"

namespace headrace {

// The engine holds about 30 bytes for each deleted row until a checkpoint, and cannot spill them.
inline constexpr std::int64_t kMostDeletedRows = 2'000'000;

// While there are more `doomed` rows than that, has `remove` delete those with the lowest `number`s, each
// time in a transaction of its own. No two rows have the same number.
void in_slices(Session& session, Engine& engine, const plan::Plan& doomed, const plan::Expr& number,
               const std::function<void(const plan::Expr& in_slice)>& remove);

}  // namespace headrace
