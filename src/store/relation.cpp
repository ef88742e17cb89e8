#include "store/relation.h"

#include <utility>

#include "store/slices.h"

namespace headrace {
namespace {

using plan::Plan;

// A delete scans the table's ids. That is cheap for a small table, and worth it for a large share.
constexpr std::int64_t kDeleteAtOnceRows = 20'000;
constexpr std::int64_t kDeleteAtOnceShare = 16;

}  // namespace

Relation::Relation(Layout layout, Session& session, Indexing* indexing)
    : layout_(std::move(layout)), indexing_(indexing) {
  const plan::Call last{
      .result = plan::field("last", Type::bigint()), .function = "max", .args = {Layout::id()}};
  const std::vector<std::int64_t> found =
      session
          .numbers(plan::join(plan::JoinKind::kInner,
                              plan::aggregate(layout_.rows(), {}, {plan::count_rows(), last}),
                              plan::aggregate(layout_.ended(), {}, {plan::count_rows()}), {}))
          .at(0);
  unfolded_ = found[2];
  rows_ = found[0] - unfolded_;
  next_id_ = found[1] + 1;
  if (indexing != nullptr) index_ = std::make_unique<KeyIndex>(layout_, *indexing);
}

Plan Relation::before() const {
  if (rows_ == 0) return nullptr;
  return unfolded_ == 0 ? layout_.rows() : layout_.live();
}

Plan Relation::matching(plan::Workspace& workspace, const Plan& probe, const plan::Keys& keys) const {
  if (rows_ == 0 || !probe) return nullptr;
  if (const auto found =
          index_ ? index_->find(dynamic_cast<Session&>(workspace), probe, keys, rows_) : std::nullopt) {
    return plan::restrict(plan::JoinKind::kSemi, *found, probe, keys);
  }
  const Plan rows = plan::restrict(plan::JoinKind::kSemi, layout_.rows(), probe, keys);
  return unfolded_ == 0 ? rows : without_ended(rows, layout_.ended());
}

Plan Relation::after(const Update& update) const {
  if (update.rewritten) return layout_.next();
  return plan::union_all(layout_.row_fields(), {without_ended(before(), update.ended), update.added});
}

Plan Relation::with_ids(const Plan& rows, const plan::Expr& since) const {
  return plan::select(
      plan::extend(rows, {{Layout::id(), Layout::id() + plan::number(next_id_)}, {Layout::since(), since}}),
      layout_.row_fields());
}

Update Relation::rewrite(plan::Workspace& workspace, const plan::Held& ending, const Plan& added) const {
  auto& session = dynamic_cast<Session&>(workspace);
  const plan::Keys keys = plan::same_keys(*layout_.key(), *layout_.key());
  layout_.create_next(session);
  const Plan numbered =
      with_ids(plan::extend(added, {{Layout::id(), session.serial()}}), plan::null(Type::bigint()));
  const Plan staying = plan::restrict(plan::JoinKind::kAnti, before(), ending.plan, keys);
  const std::int64_t all =
      session.insert(layout_.next_table(), plan::union_all(layout_.row_fields(), {staying, numbered}));
  const Plan fresh =
      plan::filter(layout_.next(), {plan::compare(Layout::id(), ">=", plan::number(next_id_))});
  const std::int64_t fresh_rows = session.summary(fresh, {plan::count_rows()}).at(0);
  if (all - fresh_rows != rows_ - ending.rows) throw Inconsistent();
  const Plan gone = plan::restrict(plan::JoinKind::kSemi, before(), ending.plan, keys);
  return {.net = plan::union_all(plan::change_fields(fields(), plan::Timing::kNet),
                                 {plan::weighted(fresh, 1), plan::weighted(gone, -1)}),
          .ended_rows = ending.rows,
          .ids_used = fresh_rows,
          .rewritten = true};
}

void Relation::load(Session& session, const Update& update, bool keep_changes) {
  if (keep_changes) session.insert(layout_.past_table(), update.past);
  if (update.rewritten) {
    if (indexing_ != nullptr) index_ = std::make_unique<KeyIndex>(layout_, *indexing_);
    session.replace_table(layout_.rows_table(), layout_.next_table());
    session.remove(layout_.ended(), nullptr, {});
    rows_ += update.ids_used - update.ended_rows;
    unfolded_ = 0;
  } else if (update.ended && update.ended_rows <= kMostDeletedRows &&
             (rows_ <= kDeleteAtOnceRows || update.ended_rows >= rows_ / kDeleteAtOnceShare)) {
    rows_ -= remove(session, update.ended);
  } else {
    const std::int64_t ended = session.insert(layout_.ended_table(), update.ended);
    rows_ -= ended;
    unfolded_ += ended;
  }
  rows_ += session.insert(layout_.rows_table(), update.added);
  next_id_ += update.ids_used;
}

void Relation::loaded(Session& session, const Update& update) {
  if (index_) index_->apply(session, update.added, update.ended);
}

void Relation::fold_surplus(Session& session, Engine& engine) {
  if (unfolded_ <= kMostDeletedRows) return;
  in_slices(session, engine, layout_.ended(), Layout::id(), [&](const plan::Expr& in_slice) {
    remove(session, plan::filter(layout_.ended(), {in_slice}));
    unfolded_ -= session.remove(layout_.ended(), nullptr, {in_slice});
  });
}

void Relation::fold(Session& session) {
  if (unfolded_ == 0) return;
  remove(session, layout_.ended());
  session.remove(layout_.ended(), nullptr, {});
  unfolded_ = 0;
}

std::int64_t Relation::remove(Session& session, const Plan& ids) const {
  const plan::Expr gone = plan::field_like(Layout::id());
  return session.remove(layout_.rows(), plan::project(ids, {{gone, Layout::id()}}),
                        {plan::equal(Layout::id(), gone)});
}

}  // namespace headrace
