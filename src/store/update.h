#pragma once

#include <cstdint>
#include <optional>

#include "base/error.h"
#include "plan/delta/changes.h"

namespace headrace {

class Relation;

// What one epoch does to one relation. All plans are in the relation's fields and cheap to read again.
struct Update {
  plan::Plan timed;  // Set only where it was asked for.
  plan::Plan net;

  plan::Plan added;  // Rows with their `id` and `since`.
  plan::Plan ended;  // Their `id`s.
  plan::Plan past;   // For the kept changes.
  std::int64_t ended_rows = 0;
  std::int64_t ids_used = 0;
  bool rewritten = false;  // The relation's next table has all its new rows.
};

// A change names a row that the relation does not have, so the relation must be made anew.
class Inconsistent : public Error {
 public:
  Inconsistent()
      : Error(
            {.what = "a change does not fit the stored rows", .cause = "it names a row that is not there"}) {}
};

// From changes with times. `net`, if given, is the same without them. No kept change lies beyond `clock`.
[[nodiscard]] Update timed_update(plan::Workspace& workspace, const Relation& relation,
                                  const plan::Plan& timed, Micros clock,
                                  const std::optional<plan::Plan>& net = std::nullopt);

// From changes without times; they are kept as of `clock`.
[[nodiscard]] Update net_update(plan::Workspace& workspace, const Relation& relation,
                                const plan::Plan& changes, Micros clock);

}  // namespace headrace
