#include "plan/expr.h"

#include <algorithm>
#include <atomic>
#include <utility>

namespace headrace::plan {
namespace {

using Kind = Expr::Kind;

FieldId next_field_id() {
  static std::atomic<FieldId> last{0};
  return ++last;
}

void collect_fields(const Expr& value, FieldSet& found) {
  if (value.is_field()) found.insert(value.id());
  for (const Expr& arg : value.args()) collect_fields(arg, found);
  if (value.kind() == Kind::kLambda) {
    for (std::size_t i = 0; i + 1 < value.args().size(); ++i) found.erase(value.args()[i].id());
  }
}

Expr connect(Kind kind, Exprs conditions) {
  if (conditions.empty()) return truth(kind == Kind::kAnd);
  if (conditions.size() == 1) return conditions.front();
  return {kind, Type::boolean(), "", std::move(conditions)};
}

}  // namespace

Expr::Expr(Kind kind, Type type, std::string text, Exprs args) {
  std::size_t size = 1;
  for (const Expr& arg : args) size = std::min(size + arg.size(), kSaturatedSize);
  parts_ = std::make_shared<Parts>(kind, std::move(type), std::move(text), std::move(args),
                                   kind == Kind::kField ? next_field_id() : 0, size);
}

bool Expr::operator==(const Expr& other) const {
  if (parts_ == other.parts_) return true;
  return !is_field() && kind() == other.kind() && type() == other.type() && text() == other.text() &&
         args() == other.args();
}

Expr field(std::string label, Type type) { return {Kind::kField, std::move(type), std::move(label), {}}; }

Expr field_like(const Expr& value) {
  if (value.kind() == Kind::kCast) return field(field_like(value.args()[0]).text(), value.type());
  return field(value.text().empty() ? "expression" : value.text(), value.type());
}

Fields fields_like(const Exprs& values) {
  Fields fields;
  for (const Expr& value : values) fields.push_back(field_like(value));
  return fields;
}

Expr literal(std::string text, Type type) { return {Kind::kLiteral, std::move(type), std::move(text), {}}; }
Expr number(std::int64_t value) { return literal(std::to_string(value), Type::bigint()); }
Expr truth(bool value) { return literal(value ? "true" : "false", Type::boolean()); }
Expr null(Type type) { return {Kind::kNull, std::move(type), "", {}}; }

Expr cast(const Expr& value, const Type& type) {
  if (value.type() == type) return value;
  if (value.kind() == Kind::kNull) return null(type);
  return {Kind::kCast, type, "", {value}};
}

Expr call(std::string function, Type type, Exprs args) {
  return {Kind::kCall, std::move(type), std::move(function), std::move(args)};
}

Expr compare(const Expr& left, std::string comparison, const Expr& right) {
  return {Kind::kCompare, Type::boolean(), std::move(comparison), {left, right}};
}

Expr equal(const Expr& left, const Expr& right) { return compare(left, kEqual, right); }
Expr same(const Expr& left, const Expr& right) { return compare(left, kSame, right); }
Expr all_of(Exprs conditions) { return connect(Kind::kAnd, std::move(conditions)); }
Expr any_of(Exprs conditions) { return connect(Kind::kOr, std::move(conditions)); }
Expr negation(const Expr& condition) { return {Kind::kNot, Type::boolean(), "", {condition}}; }
Expr is_null(const Expr& value) { return {Kind::kIsNull, Type::boolean(), "", {value}}; }
Expr has_value(const Expr& value) { return negation(is_null(value)); }

Expr choose(const Expr& condition, const Expr& then, const Expr& otherwise) {
  return {Kind::kCase, then.type(), "", {condition, then, otherwise}};
}

Expr only_if(const Expr& condition, const Expr& then) { return choose(condition, then, null(then.type())); }

Expr coalesce(const Expr& first, const Expr& second) {
  return {Kind::kCoalesce, first.type(), "", {first, cast(second, first.type())}};
}

Expr operator+(const Expr& left, const Expr& right) { return call("+", left.type(), {left, right}); }
Expr operator-(const Expr& left, const Expr& right) { return call("-", left.type(), {left, right}); }
Expr operator*(const Expr& left, const Expr& right) { return call("*", left.type(), {left, right}); }
Expr operator-(const Expr& value) { return call("-", value.type(), {value}); }

Exprs conjuncts(const Expr& condition) {
  if (condition == truth(true)) return {};
  if (condition.kind() != Kind::kAnd) return {condition};
  Exprs parts;
  for (const Expr& arg : condition.args()) parts = merged(std::move(parts), conjuncts(arg));
  return parts;
}

FieldSet fields_in(const Exprs& values) {
  FieldSet found;
  for (const Expr& value : values) collect_fields(value, found);
  return found;
}

bool reads_only(const Expr& value, const FieldSet& fields) {
  return std::ranges::all_of(fields_in({value}), [&](FieldId id) { return fields.contains(id); });
}

Fields among(const Fields& fields, const FieldSet& wanted) {
  Fields kept = fields;
  std::erase_if(kept, [&](const Expr& each) { return !wanted.contains(each.id()); });
  return kept;
}

Fields pick(const Fields& fields, const std::vector<std::size_t>& places) {
  Fields picked;
  for (const std::size_t place : places) picked.push_back(fields.at(place));
  return picked;
}

Fields without(const Fields& fields, const Fields& unwanted) {
  Fields kept = fields;
  std::erase_if(kept, [&](const Expr& each) { return std::ranges::contains(unwanted, each); });
  return kept;
}

Exprs merged(Exprs first, const Exprs& second) {
  for (const Expr& value : second) {
    if (!std::ranges::contains(first, value)) first.push_back(value);
  }
  return first;
}

Substitution substitution(const Fields& fields, const Exprs& values) {
  Substitution replacements;
  for (std::size_t i = 0; i < fields.size(); ++i) replacements.emplace(fields[i].id(), values.at(i));
  return replacements;
}

Expr substitute(const Expr& value, const Substitution& replacements) {
  if (value.is_field()) {
    const auto found = replacements.find(value.id());
    return found == replacements.end() ? value : found->second;
  }
  if (value.args().empty()) return value;
  return {value.kind(), value.type(), value.text(), substitute(value.args(), replacements)};
}

Exprs substitute(const Exprs& values, const Substitution& replacements) {
  Exprs results;
  for (const Expr& value : values) results.push_back(substitute(value, replacements));
  return results;
}

Expr exactly(const Expr& value) { return value.type().has_lookalikes() ? cast(value, Type::text()) : value; }

Exprs sortable(Exprs values) {
  for (Expr& value : values) {
    if (value.type().is_float()) value = value + literal("0", value.type());
  }
  return values;
}

}  // namespace headrace::plan
