#include "plan/keys.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace headrace::plan {
namespace {

constexpr std::size_t kMostUniqueKeys = 4;

// A cast between integers keeps different values different.
Expr uncast(const Expr& value) {
  const bool keeps =
      value.kind() == Expr::Kind::kCast && value.type().is_integer() && value.args()[0].type().is_integer();
  return keeps ? uncast(value.args()[0]) : value;
}

std::vector<Fields> renamed_keys(const std::vector<Fields>& keys, const Node& node, const Project& project) {
  std::vector<Fields> results;
  for (const Fields& key : keys) {
    Fields renamed;
    for (const Expr& part : key) {
      const auto found = std::ranges::find(project.values, part, uncast);
      if (found != project.values.end()) renamed.push_back(node.fields[found - project.values.begin()]);
    }
    if (renamed.size() == key.size()) results.push_back(std::move(renamed));
  }
  return results;
}

std::vector<Fields> join_keys(const Node& node, const Join& join) {
  std::vector<Fields> left = unique_keys(node.inputs[0]);
  if (join.kind == JoinKind::kSemi || join.kind == JoinKind::kAnti) return left;
  if (join.kind != JoinKind::kInner && join.kind != JoinKind::kLeft) return {};
  const std::vector<Fields> right = unique_keys(node.inputs[1]);
  const Keys keys = split_conditions(join.conditions, node.inputs[0]->fields, node.inputs[1]->fields).keys;
  std::vector<Fields> results;
  if (identifies(right_values(keys), right)) results = left;
  if (join.kind == JoinKind::kInner && identifies(left_values(keys), left)) {
    std::ranges::copy(right, std::back_inserter(results));
  }
  if (results.empty() && !left.empty() && !right.empty()) results.push_back(merged(left[0], right[0]));
  return results;
}

}  // namespace

JoinKeys split_conditions(const Exprs& conditions, const Fields& left, const Fields& right) {
  const FieldSet left_fields = fields_in(left);
  const FieldSet right_fields = fields_in(right);
  const auto reads = [](const Expr& value, const FieldSet& side) {
    return reads_only(value, side) && !fields_in({value}).empty();
  };
  JoinKeys split;
  for (const Expr& condition : conditions) {
    const bool nulls_match = condition.text() == kSame;
    const bool equality =
        condition.kind() == Expr::Kind::kCompare && (nulls_match || condition.text() == kEqual);
    const Exprs& sides = condition.args();
    if (equality && reads(sides[0], left_fields) && reads(sides[1], right_fields)) {
      split.keys.push_back({sides[0], sides[1], nulls_match});
    } else if (equality && reads(sides[1], left_fields) && reads(sides[0], right_fields)) {
      split.keys.push_back({sides[1], sides[0], nulls_match});
    } else {
      split.residual.push_back(condition);
    }
  }
  return split;
}

Keys same_keys(const Exprs& left, const Exprs& right) {
  Keys keys;
  for (std::size_t i = 0; i < left.size(); ++i) keys.push_back({left[i], right.at(i), true});
  return keys;
}

Keys flipped(Keys keys) {
  for (Key& key : keys) std::swap(key.left, key.right);
  return keys;
}

Exprs left_values(const Keys& keys) {
  Exprs values;
  for (const Key& key : keys) values.push_back(key.left);
  return values;
}

Exprs right_values(const Keys& keys) { return left_values(flipped(keys)); }

Exprs conditions_of(const Keys& keys) {
  Exprs conditions;
  for (const Key& key : keys)
    conditions.push_back(compare(key.left, key.nulls_match ? kSame : kEqual, key.right));
  return conditions;
}

Plan restrict(JoinKind kind, const Plan& rows, const Plan& probe, const Keys& keys) {
  Keys renamed = keys;
  for (Key& key : renamed) key.right = field_like(key.right);
  return join(kind, rows, project(probe, assign(right_values(renamed), right_values(keys))),
              conditions_of(renamed));
}

std::vector<Fields> unique_keys(const Plan& plan) {
  std::vector<Fields> keys;
  if (const auto* scan = plan->as<RelationScan>()) {
    keys = scan->keys;
  } else if (const auto* project = plan->as<Project>()) {
    keys = renamed_keys(unique_keys(plan->inputs[0]), *plan, *project);
  } else if (const auto* join = plan->as<Join>()) {
    keys = join_keys(*plan, *join);
  } else if (const auto* aggregate = plan->as<Aggregate>()) {
    keys = {aggregate->keys};
  } else if (plan->as<Filter>() != nullptr || plan->as<Window>() != nullptr) {
    keys = unique_keys(plan->inputs[0]);
  }
  const FieldSet present = fields_in(plan->fields);
  std::erase_if(keys, [&](const Fields& key) { return among(key, present).size() != key.size(); });
  if (keys.size() > kMostUniqueKeys) keys.resize(kMostUniqueKeys);
  return keys;
}

bool identifies(const Exprs& values, const std::vector<Fields>& unique) {
  return std::ranges::any_of(unique, [&](const Fields& key) {
    return std::ranges::all_of(key,
                               [&](const Expr& part) { return std::ranges::contains(values, part, uncast); });
  });
}

}  // namespace headrace::plan
