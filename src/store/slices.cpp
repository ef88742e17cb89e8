#include "store/slices.h"

#include <vector>

namespace headrace {

void in_slices(Session& session, Engine& engine, const plan::Plan& doomed, const plan::Expr& number,
               const std::function<void(const plan::Expr& in_slice)>& remove) {
  const plan::Call lowest{.result = plan::field_like(number), .function = "min", .args = {number}};
  while (true) {
    Transaction transaction(session);
    const std::vector<std::int64_t> found = session.summary(doomed, {plan::count_rows(), lowest});
    if (found[0] <= kMostDeletedRows) return;
    remove(plan::compare(number, "<", plan::number(found[1] + kMostDeletedRows)));
    transaction.commit();
    engine.checkpoint();
  }
}

}  // namespace headrace
