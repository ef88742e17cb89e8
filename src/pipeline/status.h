#pragma once

#include "pipeline/pipeline.h"

namespace headrace {

[[nodiscard]] Status status_of(Plant& plant);

// The first few distinct values of `fields` among `rows`, as "(1, a)".
[[nodiscard]] std::vector<std::string> sample_keys(Session& session, const plan::Plan& rows,
                                                   const plan::Fields& fields);

// Names the keys that are NULL or not unique, if the model is a history and has any.
[[nodiscard]] std::optional<Problem> clashes_of(Session& session, const ModelRecord& model);

// Those of `layout`'s fields that have these names; all of them if there are no names.
[[nodiscard]] plan::Fields named_fields(const Layout& layout, const std::vector<std::string>& names);

}  // namespace headrace
