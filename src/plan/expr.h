#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "change/type.h"

namespace headrace::plan {

class Expr;
using Exprs = std::vector<Expr>;
using Fields = std::vector<Expr>;  // Each of kind kField.
using FieldId = std::int64_t;
using FieldSet = std::set<FieldId>;

inline constexpr const char* kEqual = "=";
inline constexpr const char* kSame = "IS NOT DISTINCT FROM";

// An immutable, typed scalar expression; cheap to copy. Functions go by their names in the models' dialect.
class Expr {
 public:
  enum class Kind : std::uint8_t {
    kField,    // A column of an operator. `text` is only a label.
    kLiteral,  // `text` cast to the type.
    kNull,
    kCast,
    kTryCast,
    kCall,     // `text` is the function.
    kCompare,  // `text` is the operator.
    kAnd,
    kOr,
    kNot,
    kIsNull,
    kCase,  // when, then, ..., else
    kIn,    // value, candidates...
    kCoalesce,
    kTry,
    kLambda,  // parameters..., body
    kNamed,   // An argument called `text`.
  };

  Expr(Kind kind, Type type, std::string text, Exprs args);

  [[nodiscard]] Kind kind() const { return parts_->kind; }
  [[nodiscard]] const Type& type() const { return parts_->type; }
  [[nodiscard]] const std::string& text() const { return parts_->text; }
  [[nodiscard]] const Exprs& args() const { return parts_->args; }
  [[nodiscard]] bool is_field() const { return kind() == Kind::kField; }
  // Every field that is made has an id of its own.
  [[nodiscard]] FieldId id() const { return parts_->id; }
  // The number of parts when printed; it saturates.
  [[nodiscard]] std::size_t size() const { return parts_->size; }

  bool operator==(const Expr& other) const;

 private:
  struct Parts {
    Kind kind;
    Type type;
    std::string text;
    Exprs args;
    FieldId id;
    std::size_t size;
  };
  std::shared_ptr<const Parts> parts_;
};

inline constexpr std::size_t kSaturatedSize = std::size_t{1} << 40U;

[[nodiscard]] Expr field(std::string label, Type type);
[[nodiscard]] Expr field_like(const Expr& value);
[[nodiscard]] Fields fields_like(const Exprs& values);

[[nodiscard]] Expr literal(std::string text, Type type);
[[nodiscard]] Expr number(std::int64_t value);
[[nodiscard]] Expr truth(bool value);
[[nodiscard]] Expr null(Type type);

[[nodiscard]] Expr cast(const Expr& value, const Type& type);
[[nodiscard]] Expr call(std::string function, Type type, Exprs args);
[[nodiscard]] Expr compare(const Expr& left, std::string comparison, const Expr& right);
[[nodiscard]] Expr equal(const Expr& left, const Expr& right);
[[nodiscard]] Expr same(const Expr& left, const Expr& right);
[[nodiscard]] Expr all_of(Exprs conditions);
[[nodiscard]] Expr any_of(Exprs conditions);
[[nodiscard]] Expr negation(const Expr& condition);
[[nodiscard]] Expr is_null(const Expr& value);
[[nodiscard]] Expr has_value(const Expr& value);
[[nodiscard]] Expr choose(const Expr& condition, const Expr& then, const Expr& otherwise);
[[nodiscard]] Expr only_if(const Expr& condition, const Expr& then);
[[nodiscard]] Expr coalesce(const Expr& first, const Expr& second);

// The result has the left operand's type.
[[nodiscard]] Expr operator+(const Expr& left, const Expr& right);
[[nodiscard]] Expr operator-(const Expr& left, const Expr& right);
[[nodiscard]] Expr operator*(const Expr& left, const Expr& right);
[[nodiscard]] Expr operator-(const Expr& value);

// The operands of nested ANDs.
[[nodiscard]] Exprs conjuncts(const Expr& condition);

[[nodiscard]] FieldSet fields_in(const Exprs& values);
[[nodiscard]] bool reads_only(const Expr& value, const FieldSet& fields);
[[nodiscard]] Fields among(const Fields& fields, const FieldSet& wanted);
[[nodiscard]] Fields pick(const Fields& fields, const std::vector<std::size_t>& places);
[[nodiscard]] Fields without(const Fields& fields, const Fields& unwanted);
// Keeps the first of equal values.
[[nodiscard]] Exprs merged(Exprs first, const Exprs& second);

using Substitution = std::map<FieldId, Expr>;
[[nodiscard]] Substitution substitution(const Fields& fields, const Exprs& values);
[[nodiscard]] Expr substitute(const Expr& value, const Substitution& replacements);
[[nodiscard]] Exprs substitute(const Exprs& values, const Substitution& replacements);

// A value that differs wherever `value` reads differently, even among values that compare equal.
[[nodiscard]] Expr exactly(const Expr& value);

// Values that sort as these do. Sorting by a float itself can turn its -0.0 into 0.0.
[[nodiscard]] Exprs sortable(Exprs values);

}  // namespace headrace::plan
