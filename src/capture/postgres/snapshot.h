#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stop_token>

#include "capture/postgres/server.h"
#include "capture/source.h"

namespace headrace::postgres {

enum class SlotUse : std::uint8_t { kKeep, kDiscard };

// Only the making of a slot gives a snapshot that matches a position in the log. The slot that is kept
// is the source's own, which must not exist yet.
[[nodiscard]] std::unique_ptr<Snapshot> take_snapshot(const std::shared_ptr<Server>& server, SlotUse use,
                                                      std::size_t workers, const std::stop_token& stop);

}  // namespace headrace::postgres
