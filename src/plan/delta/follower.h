#pragma once

#include <map>

#include "plan/delta/join_rule.h"

namespace headrace::plan {

// The relations that a plan reads, during one epoch.
class Inputs {
 public:
  virtual ~Inputs() = default;
  [[nodiscard]] virtual const Input& relation(const RelationName& name) const = 0;
  // In the relation's own fields.
  [[nodiscard]] virtual Plan changes(const RelationName& name, Timing timing) const = 0;
};

// Replaces each relation that `plan` reads by `rows`, a plan whose first fields are the relation's columns.
[[nodiscard]] Plan resolve(const Plan& plan, const std::function<Plan(const RelationName&)>& rows);

// Carries one epoch's changes through projections, filters, unions and joins. These keep no state of
// their own: a join finds the other side's rows by following its keys down to the stored relations.
class Follower {
 public:
  Follower(Workspace& workspace, const Inputs& inputs, Timing timing)
      : workspace_(&workspace), inputs_(&inputs), timing_(timing) {}

  [[nodiscard]] Workspace& workspace() const { return *workspace_; }
  [[nodiscard]] Timing timing() const { return timing_; }

  [[nodiscard]] Plan changes(const Plan& plan);
  // The same, cheap to read again.
  [[nodiscard]] Plan settled(const Plan& plan);
  // At least the plan's rows from before the epoch that match a row of `probe`, as for `restrict`.
  [[nodiscard]] Plan matching(const Plan& plan, const Plan& probe, const Keys& keys);

 private:
  Plan join_changes_of(const Plan& plan, const Join& op);
  Plan join_matching(const Plan& plan, const Join& op, const Plan& probe, const Keys& keys);
  JoinSide side(const Plan& plan);
  [[nodiscard]] Plan whole(const Plan& plan) const;
  [[nodiscard]] bool is_read_whole(const Plan& plan, const Plan& probe) const;

  Workspace* workspace_;
  const Inputs* inputs_;
  Timing timing_;
  std::map<Plan, Plan> settled_;
  std::map<Plan, Plan> joined_;
};

}  // namespace headrace::plan
