#include <absl/numeric/int128.h>
#include <absl/strings/str_cat.h>

#include <format>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "engine/duckdb/bound_expr.h"

namespace headrace::duckdb {
namespace {

std::string members_of(const Json& info, std::size_t skip) {
  std::vector<std::string> members;
  const Json& children = info.at("child_types");
  for (std::size_t i = skip; i < children.size(); ++i) {
    const std::string name = children[i].value("first", "");
    members.push_back(quote_name(name.empty() ? std::format("v{}", i + 1) : name) + " " +
                      read_type(children[i].at("second")).name);
  }
  return joined(members, ", ");
}

std::string integer_text(const Json& value) {
  if (!value.is_object()) return value.dump();
  return absl::StrCat(
      absl::MakeInt128(value.at("upper").get<std::int64_t>(), value.at("lower").get<std::uint64_t>()));
}

std::string with_point(std::string digits, int scale) {
  const std::size_t sign = digits.starts_with('-') ? 1 : 0;
  const auto fraction = static_cast<std::size_t>(scale);
  if (digits.size() - sign <= fraction) digits.insert(sign, fraction + 1 + sign - digits.size(), '0');
  return scale == 0 ? digits : digits.insert(digits.size() - fraction, ".");
}

}  // namespace

const Json& member(const Json& object, const char* name) {
  static const Json nothing;
  const auto found = object.find(name);
  return found == object.end() ? nothing : *found;
}

Type read_type(const Json& type) {
  const std::string id = type.at("id");
  const Json& info = member(type, "type_info");
  if (id == "NULL") return {"\"NULL\""};
  if (info.is_null()) return {id};
  if (!info.value("collation", "").empty()) throw UnknownForm("a collation");
  if (const std::string alias = info.value("alias", ""); !alias.empty()) return {alias};
  if (id == "DECIMAL") return Type::decimal(info.value("width", 0), info.value("scale", 0));
  if (id == "LIST") return read_type(info.at("child_type")).list();
  if (id == "ARRAY")
    return {std::format("{}[{}]", read_type(info.at("child_type")).name, info.at("size").get<int>())};
  if (id == "STRUCT") return {"STRUCT(" + members_of(info, 0) + ")"};
  if (id == "UNION") return {"UNION(" + members_of(info, 1) + ")"};
  if (id == "MAP") {
    const Json& entry = info.at("child_type").at("type_info").at("child_types");
    return {std::format("MAP({}, {})", read_type(entry[0].at("second")).name,
                        read_type(entry[1].at("second")).name)};
  }
  if (id == "ENUM")
    return {"ENUM(" + joined(info.at("values").get<std::vector<std::string>>(), ", ", quote_text) + ")"};
  return {id};
}

plan::Expr read_value(const Json& value) {
  const Type type = read_type(value.at("type"));
  if (value.at("is_null")) return plan::null(type);
  const Json& content = value.at("value");
  if (type.is_decimal()) return plan::literal(with_point(integer_text(content), type.scale()), type);
  if (type.is_integer()) return plan::literal(integer_text(content), type);
  if (type.is_float() || type == Type::boolean()) return plan::literal(content.dump(), type);
  if (type == Type::text() || type.name == "JSON") return plan::literal(content, type);
  if (type.name == "INTERVAL") {
    return plan::literal(std::format("{} months {} days {} microseconds", content.value("months", 0),
                                     content.value("days", 0), content.value("micros", std::int64_t{0})),
                         type);
  }
  if (!type.is_list()) throw UnknownForm("a computed constant of type " + type.name);
  plan::Exprs elements;
  for (const Json& element : member(content, "children")) elements.push_back(read_value(element));
  return {plan::Expr::Kind::kCast, type, "", {plan::call("list_value", type, elements)}};
}

}  // namespace headrace::duckdb
