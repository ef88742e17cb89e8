#pragma once

#include <vector>

#include "change/events.h"
#include "store/relation.h"

namespace headrace {

// One table's events in one epoch.
struct HeldEvents {
  std::vector<plan::Plan> parts;  // Each has the table's columns and then the event's.
  std::vector<Truncation> truncations;
  bool omits_values = false;  // Some event has unchanged columns.
  std::optional<Image> image;
  plan::Plan blocks;                       // The image's.
  std::optional<std::size_t> time_column;  // As in Progress.
};

// New fields for a batch of the table's events.
[[nodiscard]] plan::Fields event_fields(const Table& table);

// Turns events into changes: finds the rows that they replace, and the values that they leave out.
// Throws Inconsistent.
[[nodiscard]] Update stage_events(plan::Workspace& workspace, const Relation& relation,
                                  const HeldEvents& events, Micros clock);

}  // namespace headrace
