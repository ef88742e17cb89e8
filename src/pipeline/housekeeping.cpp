#include "pipeline/housekeeping.h"

#include <algorithm>

#include "base/failpoint.h"
#include "store/slices.h"

namespace headrace {
namespace {

using namespace std::chrono_literals;

constexpr auto kIdleAfter = 2s;
constexpr std::int64_t kFoldAtShare = 16;
// Changes outlive `keep` by at most this share of it.
constexpr int kDiscardsPerKeep = 8;

}  // namespace

void Housekeeping::tend(bool busy) {
  if (busy) {
    since_busy_ = {};
    untidy_ = true;
    fold(false);
  } else if (untidy_ && since_busy_.elapsed() > kIdleAfter) {
    untidy_ = false;
    fold(true);
    store_->engine().sweep();
  }
  if (since_discard_.elapsed() > std::clamp<std::chrono::seconds>(keep_ / kDiscardsPerKeep, 1s, 10min)) {
    discard_old_changes();
    store_->engine().checkpoint();
  }
}

void Housekeeping::finish() {
  fold(true);
  discard_old_changes();
}

void Housekeeping::fold(bool everything) {
  std::vector<Relation*> due = store_->opened();
  std::erase_if(due, [&](const Relation* each) {
    return each->unfolded() <= (everything ? 0 : each->rows() / kFoldAtShare);
  });
  if (due.empty()) return;
  const Sessions::Loan session = sessions_->borrow();
  for (Relation* relation : due) relation->fold_surplus(*session, store_->engine());
  Transaction transaction(*session);
  for (Relation* relation : due) relation->fold(*session);
  failpoint("folding");
  transaction.commit();
}

void Housekeeping::discard_old_changes() {
  since_discard_ = {};
  const Catalog& catalog = store_->catalog();
  const Micros horizon = wall_clock() - std::chrono::microseconds(keep_).count();
  const Micros slack = std::chrono::microseconds(keep_).count() / kDiscardsPerKeep;
  CatalogEdit edit;
  for (const auto& [name, source] : catalog.sources) {
    if (!source.position || source.kept_since >= std::min(horizon - slack, source.position->clock)) continue;
    edit.sources.emplace(name, source);
  }
  if (edit.empty()) return;
  // The records go first: they must never promise changes that are gone.
  for (const auto& [name, source] : catalog.sources) {
    if (!source.position) continue;
    edit.sources.emplace(name, source).first->second->kept_since =
        std::max(source.kept_since, std::min(horizon, source.position->clock));
  }
  const Sessions::Loan session = sessions_->borrow();
  store_->commit(*session, edit);
  const plan::Expr is_old =
      plan::compare(plan::coalesce(Layout::until(), Layout::since()), "<=", plan::number(horizon));
  const plan::Expr number = plan::field("number", Type::bigint());
  const std::vector<RelationRecord> relations = all_relations(catalog);
  for (const RelationRecord& record : relations) {
    const plan::Plan past = plan::Held{Layout(record).past()}.numbered(number);
    in_slices(*session, store_->engine(), plan::filter(past, {is_old}), number,
              [&](const plan::Expr& in_slice) { session->remove(past, nullptr, {is_old, in_slice}); });
  }
  Transaction transaction(*session);
  for (const RelationRecord& record : relations) session->remove(Layout(record).past(), nullptr, {is_old});
  transaction.commit();
}

}  // namespace headrace
