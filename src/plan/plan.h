#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "change/table.h"
#include "plan/expr.h"

// The engine-neutral operator tree. Models, delta rules and the stored layout are all written in it.
namespace headrace::plan {

struct Node;

// Immutable, and subtrees may be shared. A null plan stands for "known to have no rows": every builder
// takes one and simplifies accordingly, so work on relations that did not change vanishes by itself.
using Plan = std::shared_ptr<const Node>;

// A staged table, a model or a model's hidden stage. Becomes a TableScan before an engine sees it.
struct RelationScan {
  RelationName relation;
  std::vector<std::size_t> columns;
  std::vector<Fields> keys;  // Sets of fields in which no two rows agree.
};

struct TableName {
  enum class Place : std::uint8_t { kInternal, kScratch, kPublic };
  Place place = Place::kInternal;
  RelationName name;
};

struct TableScan {
  // Names the number, from 0, of a scratch table's row.
  static constexpr const char* kRowNumber = "#";

  TableName table;
  std::vector<std::string> columns;
  std::int64_t rows = 0;        // Of a scratch table.
  std::shared_ptr<void> owner;  // A scratch table lives as long as a plan reads it.
};

// The distinct values that a correlated subquery takes from the left side of the join around it.
struct Domain {
  FieldId join = 0;
};

struct Values {
  std::vector<Exprs> rows;
};

struct Project {
  Exprs values;
};

struct Filter {
  Expr condition;
};

// Appends one field per list; the lists run side by side.
struct Unnest {
  Exprs lists;
};

// Every input has the node's own fields.
struct Union {};

// kFull, kMark and kSingle only occur before `normalize`.
enum class JoinKind : std::uint8_t { kInner, kLeft, kSemi, kAnti, kFull, kMark, kSingle };

struct Join {
  JoinKind kind = JoinKind::kInner;
  Exprs conditions;
  std::optional<Expr> mark;    // kMark: the appended field, with the value of `IN` or `EXISTS`.
  std::optional<Expr> domain;  // Its id is what Domain leaves on the right side refer to.
  Fields correlated;           // The left side's fields that make up the domain.
  Plan pairs;                  // A staged kLeft: the same join as an inner one.
  Plan matched;                // A staged kLeft: a join with each matched left row once.
};

struct Ordering {
  Expr value;
  bool descending = false;
  bool nulls_first = false;
};
using Order = std::vector<Ordering>;

struct Frame {
  enum class Unit : std::uint8_t { kRows, kRange, kGroups };
  enum class Exclude : std::uint8_t { kNothing, kCurrentRow, kGroup, kTies };
  struct Bound {
    enum class Side : std::uint8_t { kPreceding, kCurrent, kFollowing };
    Side side = Side::kCurrent;
    std::optional<Expr> offset;  // Unbounded if unset.
  };
  Unit unit = Unit::kRange;
  Bound start{.side = Bound::Side::kPreceding};
  Bound end;
  Exclude exclude = Exclude::kNothing;
};

// An aggregate or window function.
struct Call {
  Expr result;
  std::string function;
  Exprs args;
  bool distinct = false;
  std::optional<Expr> filter;
  Order argument_order;
  bool any_order = false;  // The order of rows is known not to matter.
  // Windows only.
  Order order;
  Frame frame;
  bool ignore_nulls = false;
};

// Fields: the keys, which are fields of the input, then the results.
struct Aggregate {
  Fields keys;
  std::vector<Call> calls;
};

// Fields: the input's and the results, or only some of them.
struct Window {
  Fields partition;
  std::vector<Call> calls;
  Exprs keep;  // Conditions on the finished rows.
};

using Operator = std::variant<RelationScan, TableScan, Domain, Values, Project, Filter, Unnest, Union, Join,
                              Aggregate, Window>;

struct Node {
  Operator op;
  Fields fields;
  std::vector<Plan> inputs;
  std::size_t size = 1;  // Operators when printed; it saturates.

  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(&op);
  }
};

struct Assignment {
  Assignment(const Expr& kept) : field(kept), value(kept) {}  // NOLINT(google-explicit-constructor)
  Assignment(Expr target, Expr source) : field(std::move(target)), value(std::move(source)) {}
  Expr field;
  Expr value;
};
using Assignments = std::vector<Assignment>;

[[nodiscard]] Assignments assign(const Fields& fields, const Exprs& values);

[[nodiscard]] Plan make(Operator op, Fields fields, std::vector<Plan> inputs = {});

[[nodiscard]] Plan project(const Plan& input, const Assignments& assignments);
[[nodiscard]] Plan select(const Plan& input, const Fields& fields);
// Keeps the input's other fields.
[[nodiscard]] Plan extend(const Plan& input, const Assignments& assignments);
[[nodiscard]] Plan filter(const Plan& input, const Exprs& conditions);
[[nodiscard]] Plan unnest(const Plan& input, const Assignments& lists);
// Takes `fields` from each input, and NULL where an input lacks one.
[[nodiscard]] Plan union_all(const Fields& fields, const std::vector<Plan>& inputs);
// For kInner, kSemi and kAnti. The two sides share no field.
[[nodiscard]] Plan join(JoinKind kind, const Plan& left, const Plan& right, Exprs conditions);
// `right_fields` are NULL where there is no match.
[[nodiscard]] Plan left_join(const Plan& left, const Plan& right, const Fields& right_fields,
                             Exprs conditions);
// A null input gives no row, even without keys.
[[nodiscard]] Plan aggregate(const Plan& input, const Fields& keys, std::vector<Call> calls = {});
[[nodiscard]] Plan distinct(const Plan& input, const Fields& fields);
// The partition may hold any expressions.
[[nodiscard]] Plan window(const Plan& input, const Exprs& partition, std::vector<Call> calls);
// Gives each of `values` a field: its own if it is one, else a new one added to `input`.
[[nodiscard]] Fields as_fields(Plan& input, const Exprs& values);
// `plan`, or a node with these fields and no rows.
[[nodiscard]] Plan or_empty(const Plan& plan, const Fields& fields);

[[nodiscard]] Order ascending(const Exprs& values);
[[nodiscard]] Exprs values_of(const Order& order);
// Every expression that a call reads.
[[nodiscard]] Exprs reads_of(const Call& call);

// Rebuilds a plan from the leaves up; `change` gets each node with its new inputs, once.
[[nodiscard]] Plan transform(const Plan& plan, const std::function<Plan(const Plan&)>& change);

}  // namespace headrace::plan
