#pragma once

#include <vector>

#include "pipeline/installation.h"
#include "store/store.h"

// Erasing removes the past of a key. Its present belongs to the source: once the row is deleted there, no
// current row of any model derives from it, and every total is right.
namespace headrace {

// Changes nothing, and may be called from any thread. Throws if `erase_key` would refuse.
[[nodiscard]] std::vector<Erased> foresee_erasure(const Project& project, const Store& store,
                                                  const ErasureOrder& order);

// Each commit leaves all models in step, so an erasure that is cut short only has to be repeated. Throws
// with Retry::kLater while another process has the warehouse open.
// Requires: no host; the warehouse has caught up since the row was last changed.
[[nodiscard]] std::vector<Erased> erase_key(const Project& project, const ErasureOrder& order);

}  // namespace headrace
