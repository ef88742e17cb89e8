#pragma once

#include <string>
#include <vector>

#include "plan/stages.h"

namespace headrace {

struct OperatorLine {
  int depth = 0;
  std::string text;  // "left join on customer_id = id"
  std::string tier;  // "delta", "rerun" or "recompute"; empty for a scan.
};

namespace plan {

// A model's operators from the top down, with each hidden stage shown where it is first read.
[[nodiscard]] std::vector<OperatorLine> describe(const std::vector<Stage>& stages);

}  // namespace plan
}  // namespace headrace
