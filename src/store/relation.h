#pragma once

#include <cstdint>
#include <memory>

#include "store/index/key_index.h"
#include "store/layout.h"
#include "store/update.h"

namespace headrace {

// A stored relation as its one writer sees it. Reads may run side by side, but not beside a write.
class Relation final : public plan::Input {
 public:
  // Reads the counters from the tables, which must exist. `indexing` may be null.
  Relation(Layout layout, Session& session, Indexing* indexing);

  // One that has no rows and no tables, against which events can be staged.
  explicit Relation(Layout layout) : layout_(std::move(layout)) {}

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const plan::Fields& fields() const override { return layout_.fields(); }
  [[nodiscard]] std::int64_t rows() const override { return rows_; }
  [[nodiscard]] std::int64_t unfolded() const { return unfolded_; }

  // These also have the rows' `id` and `since`.
  [[nodiscard]] plan::Plan before() const override;
  [[nodiscard]] plan::Plan matching(plan::Workspace& workspace, const plan::Plan& probe,
                                    const plan::Keys& keys) const override;
  [[nodiscard]] plan::Plan after(const Update& update) const;

  // Makes new rows ready to add. Their `id` field numbers them from 0.
  [[nodiscard]] plan::Plan with_ids(const plan::Plan& rows, const plan::Expr& since) const;

  // Writes what stays and what is added to the next table, which no reader sees until the load. `ending` has
  // the keys of the rows that end. Throws Inconsistent.
  [[nodiscard]] Update rewrite(plan::Workspace& workspace, const plan::Held& ending,
                               const plan::Plan& added) const;

  // Requires: a transaction. If that fails, the relation must not be used again.
  void load(Session& session, const Update& update, bool keep_changes);
  // Call once the load is committed.
  void loaded(Session& session, const Update& update);
  // Folds in slices, each in a transaction of its own, until one more can take the rest.
  void fold_surplus(Session& session, Engine& engine);
  // Deletes the rows that have ended. Requires: as for `load`.
  void fold(Session& session);

 private:
  std::int64_t remove(Session& session, const plan::Plan& ids) const;

  Layout layout_;
  std::int64_t rows_ = 0;
  std::int64_t unfolded_ = 0;
  std::int64_t next_id_ = 0;
  Indexing* indexing_ = nullptr;
  std::unique_ptr<KeyIndex> index_;
};

}  // namespace headrace
