#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "maintain/model_plan.h"
#include "store/catalog.h"

// Why a relation does not stand where its sources do.
namespace headrace {

// Keeps the positions of an `earlier` stop; otherwise they are those that `catalog` has for `sources`.
[[nodiscard]] Stop make_stop(Problem problem, bool own, const std::optional<Stop>& earlier,
                             const std::set<std::string>& sources, const Catalog& catalog);

[[nodiscard]] Problem waits_for(const ModelPlan& model, const RelationName& input);
// From the error that evaluating the model threw.
[[nodiscard]] Problem fails_on_rows(const ModelPlan& model, const Problem& error);

// Null if the relation is healthy or unknown.
[[nodiscard]] const Stop* stop_of(const Catalog& catalog, const RelationName& name);

// Throws, naming every cause, if any relation is stopped.
void require_none_stopped(const Catalog& catalog, const std::vector<Problem>& others);

}  // namespace headrace
