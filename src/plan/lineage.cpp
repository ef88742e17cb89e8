#include "plan/lineage.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <optional>

#include "plan/keys.h"

// A mark must never pick a row that has nothing to do with the key: in doubt, a path counts as untraced.
namespace headrace::plan {
namespace {

using Marks = Lineage::Marks;
using Places = std::set<std::size_t>;

bool is_complete(const Marks& marks) { return std::ranges::none_of(marks, &Places::empty); }

// Whether `value` is the field, or a cast that keeps its values.
bool stands_for(const Expr& value, const Expr& field) { return identifies({value}, {{field}}); }

bool is_marked(const Expr& value, const Places& places, const Fields& fields) {
  return std::ranges::any_of(places, [&](std::size_t place) { return stands_for(value, fields[place]); });
}

// The marks among `values`, which read the marked `fields`.
Marks carried(const Marks& marks, const Fields& fields, const Exprs& values) {
  Marks result(marks.size());
  for (std::size_t part = 0; part < marks.size(); ++part) {
    for (std::size_t place = 0; place < values.size(); ++place) {
      if (is_marked(values[place], marks[part], fields)) result[part].insert(place);
    }
  }
  return result;
}

bool is_equality(const Expr& condition) {
  return condition.kind() == Expr::Kind::kCompare &&
         (condition.text() == kEqual || condition.text() == kSame);
}

// Also marks every field that `conditions` make equal to a marked one.
Marks spread(Marks marks, const Fields& fields, const Exprs& conditions) {
  for (Marks before; before != marks;) {
    before = marks;
    for (const Expr& condition : conditions) {
      if (!is_equality(condition)) continue;
      const Exprs& sides = condition.args();
      for (Places& places : marks) {
        if (!is_marked(sides[0], places, fields) && !is_marked(sides[1], places, fields)) continue;
        for (std::size_t place = 0; place < fields.size(); ++place) {
          if (stands_for(sides[0], fields[place]) || stands_for(sides[1], fields[place]))
            places.insert(place);
        }
      }
    }
  }
  return marks;
}

// Whether a left row that holds the key's value means that key. It need not under `ON r.id = l.target AND
// l.kind = 'customer'`, and it stays in the result without a match.
bool refers_to_key(const Node& node, const Exprs& conditions, const Marks& marks) {
  const Fields& left = node.inputs[0]->fields;
  const JoinKeys split = split_conditions(conditions, left, node.inputs[1]->fields);
  const auto is_on_key = [&](const Key& key) {
    return std::ranges::any_of(marks,
                               [&](const Places& part) { return is_marked(key.right, part, node.fields); });
  };
  // `as_of` only asks that its time is known.
  const auto picks_left_rows = [&](const Expr& condition) {
    return reads_only(condition, fields_in(left)) &&
           !(condition.kind() == Expr::Kind::kNot && condition.args()[0].kind() == Expr::Kind::kIsNull);
  };
  return std::ranges::all_of(split.keys, is_on_key) && std::ranges::none_of(split.residual, picks_left_rows);
}

// The marks that `marks` shares with some path of `other`.
std::optional<Marks> shared_with(const Marks& marks, const Lineage& other) {
  for (const Marks& path : other.paths) {
    Marks both(marks.size());
    for (std::size_t part = 0; part < marks.size(); ++part)
      std::ranges::set_intersection(marks[part], path[part], std::inserter(both[part], both[part].end()));
    if (is_complete(both)) return both;
  }
  return std::nullopt;
}

class Tracer {
 public:
  explicit Tracer(const std::map<RelationName, Lineage>& inputs) : inputs_(&inputs) {}

  const Lineage& of(const Plan& plan) {
    if (const auto found = known_.find(plan.get()); found != known_.end()) return found->second;
    Lineage result;
    const auto follow = [&](const Lineage& from, const std::function<Marks(const Marks&)>& step) {
      result.untraced |= from.untraced;
      result.mixed |= from.mixed;
      for (const Marks& path : from.paths) {
        if (Marks marks = step(path); is_complete(marks)) {
          result.paths.insert(std::move(marks));
        } else {
          (plan->as<Aggregate>() != nullptr ? result.mixed : result.untraced) = true;
        }
      }
    };
    if (const auto* scan = plan->as<RelationScan>(); scan != nullptr && inputs_->contains(scan->relation))
      follow(inputs_->at(scan->relation), [&](const Marks& marks) { return scanned(*scan, marks); });
    for (std::size_t side = 0; side < plan->inputs.size(); ++side) {
      const Plan& input = plan->inputs[side];
      follow(of(input), [&](const Marks& marks) {
        if (const auto* window = plan->as<Window>())
          result.mixed |= !is_complete(carried(marks, input->fields, window->partition));
        return passed(*plan, side, marks);
      });
    }
    return known_[plan.get()] = std::move(result);
  }

 private:
  static Marks scanned(const RelationScan& scan, const Marks& marks) {
    Marks result(marks.size());
    for (std::size_t part = 0; part < marks.size(); ++part) {
      for (std::size_t place = 0; place < scan.columns.size(); ++place) {
        if (marks[part].contains(scan.columns[place])) result[part].insert(place);
      }
    }
    return result;
  }

  // The marks in a node's result, given those in one of its inputs.
  Marks passed(const Node& node, std::size_t side, const Marks& given) {
    const auto* project = node.as<Project>();
    Marks marks =
        carried(given, node.inputs[side]->fields, project != nullptr ? project->values : node.fields);
    if (const auto* filter = node.as<Filter>())
      return spread(marks, node.fields, conjuncts(filter->condition));
    if (const auto* join = node.as<Join>()) {
      const Exprs conditions = conjuncts(all_of(join->conditions));
      const bool binds = join->kind == JoinKind::kInner || (join->kind == JoinKind::kLeft && side == 1 &&
                                                            refers_to_key(node, conditions, marks));
      return binds ? spread(marks, node.fields, conditions) : marks;
    }
    if (node.as<Union>() == nullptr) return marks;
    // In another branch, the same value in the same column may be another table's key.
    for (std::size_t other = 0; other < node.inputs.size(); ++other) {
      if (other != side) marks = shared_with(marks, of(node.inputs[other])).value_or(Marks(marks.size()));
    }
    return marks;
  }

  const std::map<RelationName, Lineage>* inputs_;
  std::map<const Node*, Lineage> known_;
};

}  // namespace

Lineage lineage_of(const Plan& plan, const std::map<RelationName, Lineage>& inputs) {
  return Tracer(inputs).of(plan);
}

}  // namespace headrace::plan
