#include "capture/postgres/column_plan.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

namespace headrace::postgres {
namespace {

constexpr Oid kNumericOid = 1700;

struct Twin {
  Oid oid;
  Codec codec;
  std::string_view type;
};

constexpr auto kTwins = std::to_array<Twin>({
    {16, Codec::kBoolean, "BOOLEAN"},
    {17, Codec::kBytes, "BLOB"},
    {19, Codec::kText, "VARCHAR"},  // name
    {20, Codec::kInt64, "BIGINT"},
    {21, Codec::kInt16, "SMALLINT"},
    {23, Codec::kInt32, "INTEGER"},
    {26, Codec::kUint32, "UINTEGER"},  // oid
    {114, Codec::kJson, "JSON"},
    {700, Codec::kFloat, "FLOAT"},
    {701, Codec::kDouble, "DOUBLE"},
    {1042, Codec::kText, "VARCHAR"},  // char(n)
    {1043, Codec::kText, "VARCHAR"},
    {1082, Codec::kDate, "DATE"},
    {1083, Codec::kTime, "TIME"},
    {1114, Codec::kTimestamp, "TIMESTAMP"},
    {1184, Codec::kTimestampTz, "TIMESTAMP WITH TIME ZONE"},
    {1186, Codec::kInterval, "INTERVAL"},
    {1266, Codec::kPrinted, "TIME WITH TIME ZONE"},
    {2950, Codec::kUuid, "UUID"},
    {3802, Codec::kJsonb, "JSON"},
});

struct ModifiedType {
  Oid oid;
  int modifier;
};

ModifiedType without_domains(const Catalog& catalog, ModifiedType type) {
  while (catalog.types.at(type.oid).kind == CatalogType::Kind::kDomain) {
    const CatalogType& domain = catalog.types.at(type.oid);
    type = {.oid = domain.parts.at(0), .modifier = type.modifier == -1 ? domain.modifier : type.modifier};
  }
  return type;
}

void plan_numeric(ColumnPlan& plan, int modifier) {
  plan.codec = Codec::kDecimal;
  if (modifier >= 4) {
    // After a header of 4: the precision in the high half, and the scale in 11 signed bits.
    const auto bits = static_cast<unsigned>(modifier - 4);
    const auto precision = static_cast<int>(bits >> 16U);
    const int scale = static_cast<int>((bits & 0x7FFU) ^ 0x400U) - 0x400;
    const int width = std::max(precision - std::min(scale, 0), scale);
    if (width <= kDecimalDigits) {
      plan.set_decimal(width, std::max(scale, 0));
      return;
    }
  }
  plan.scale_from_data = true;
  plan.set_decimal(kDecimalDigits, scale_for(0, 0));
}

void plan_as_text(ColumnPlan& plan) {
  const bool is_text = !plan.is_list && (plan.codec == Codec::kText || plan.codec == Codec::kEnum);
  if (!is_text) plan.codec = Codec::kPrinted;
  plan.type = Type::text();
  plan.is_list = false;
  plan.scale_from_data = false;
}

void plan_twin(ColumnPlan& plan, const Catalog& catalog, ModifiedType type) {
  plan.is_list = catalog.types.at(type.oid).kind == CatalogType::Kind::kArray;
  if (plan.is_list) type = without_domains(catalog, {catalog.types.at(type.oid).parts.at(0), type.modifier});
  if (type.oid == kNumericOid) {
    plan_numeric(plan, type.modifier);
    return;
  }
  plan.type = Type::text();
  if (const auto* twin = std::ranges::find(kTwins, type.oid, &Twin::oid); twin != kTwins.end()) {
    plan.codec = twin->codec;
    plan.type = {std::string(twin->type)};
  } else if (catalog.types.at(type.oid).kind == CatalogType::Kind::kEnum) {
    plan.codec = Codec::kEnum;
  } else if (catalog.types.at(type.oid).kind == CatalogType::Kind::kText) {
    plan.codec = Codec::kText;
  }
  if (!plan.is_list) return;
  plan.type = plan.type.list();
  if (plan.codec == Codec::kPrinted) plan_as_text(plan);
}

bool plan_as_number(ColumnPlan& plan, std::string_view wanted) {
  if (plan.codec != Codec::kDecimal || absl::ConsumeSuffix(&wanted, "[]") != plan.is_list) return false;
  plan.scale_from_data = false;
  if (wanted == "DOUBLE") {
    plan.codec = Codec::kNumericAsDouble;
    plan.type = plan.is_list ? Type::real8().list() : Type::real8();
    return true;
  }
  if (!absl::ConsumePrefix(&wanted, "DECIMAL(") || !absl::ConsumeSuffix(&wanted, ")")) return false;
  const std::pair<std::string_view, std::string_view> digits =
      absl::StrSplit(wanted, absl::MaxSplits(',', 1));
  int width = 0;
  int scale = 0;
  if (!absl::SimpleAtoi(digits.first, &width) || !absl::SimpleAtoi(digits.second, &scale)) return false;
  plan.set_decimal(width, scale);
  return width >= 1 && width <= kDecimalDigits && scale >= 0 && scale <= width;
}

}  // namespace

void ColumnPlan::set_decimal(int new_width, int new_scale) {
  width = new_width;
  scale = new_scale;
  type = is_list ? Type::decimal(width, scale).list() : Type::decimal(width, scale);
}

std::optional<ColumnPlan> plan_column(const Catalog& catalog, const CatalogColumn& column,
                                      const std::optional<std::string>& wanted) {
  const ModifiedType base = without_domains(catalog, {column.type, column.modifier});
  ColumnPlan plan{.name = column.name,
                  .source_type = column.type,
                  .base_type = base.oid,
                  .sent_as_text = !catalog.types.at(column.type).has_binary_form};
  plan_twin(plan, catalog, base);
  if (!wanted) return plan;
  const std::string type = absl::StrReplaceAll(absl::AsciiStrToUpper(*wanted), {{" ", ""}});
  if (type == "VARCHAR" || type == "TEXT") {
    plan_as_text(plan);
    return plan;
  }
  if (plan_as_number(plan, type) || (plan.codec != Codec::kDecimal && plan.type.name == type)) return plan;
  return std::nullopt;
}

ColumnPlan plan_result(const Column& column) {
  ColumnPlan plan{.name = column.name, .is_list = column.type.is_list()};
  const Type type = plan.is_list ? column.type.element() : column.type;
  if (const auto* twin = std::ranges::find(kTwins, type.name, &Twin::type); twin != kTwins.end()) {
    plan.codec = twin->codec;
    plan.sent_as_text = plan.codec == Codec::kPrinted;
  } else {
    plan.codec = Codec::kDecimal;
    plan.scale_from_data = true;
    plan.set_decimal(type.is_decimal() ? type.whole_digits() + type.scale() : kDecimalDigits, type.scale());
  }
  plan.type = column.type;
  return plan;
}

int scale_for(int whole_digits, int fraction_digits) {
  // Growing in steps keeps the type the same from one copy to the next. The steps are small because a
  // product's scale is the sum of its factors'.
  constexpr int kStep = 6;
  const int spare = kDecimalDigits - whole_digits - fraction_digits;
  if (spare < 0) return std::clamp(kDecimalDigits - whole_digits, 0, kDecimalDigits);
  return std::min(((fraction_digits / kStep) + 1) * kStep, fraction_digits + (spare / 2));
}

}  // namespace headrace::postgres
