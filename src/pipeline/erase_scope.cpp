#include "pipeline/erase_scope.h"

#include <algorithm>
#include <format>

#include "base/text.h"
#include "pipeline/status.h"
#include "pipeline/stops.h"
#include "pipeline/verify.h"
#include "plan/rewrite/rewrite.h"

namespace headrace {
namespace {

using plan::Expr;
using plan::Exprs;
using plan::Fields;
using plan::Lineage;

[[noreturn]] void refuse(const RelationName& name, std::string cause, std::string fix) {
  throw Error({.what = "cannot erase from " + name.text(), .cause = std::move(cause), .fix = std::move(fix)});
}

std::string names_of(const Fields& fields, std::string_view separator) {
  return joined(fields, separator, [](const Expr& each) { return each.text(); });
}

Expr typed(const std::string& value, const Type& type) {
  return {Expr::Kind::kTryCast, type, "", {plan::literal(value, Type::text())}};
}

std::string_view without_trailing_zeros(std::string_view number) {
  if (!number.contains('.')) return number;
  number = number.substr(0, number.find_last_not_of('0') + 1);
  return number.substr(0, number.size() - (number.ends_with('.') ? 1 : 0));
}

std::string spelled(Session& session, const RelationName& name, const Expr& column,
                    const std::string& given) {
  const Expr value = typed(given, column.type());
  const Exprs row{plan::cast(plan::has_value(value), Type::text()), plan::cast(value, Type::text())};
  const auto found = session.texts(plan::make(plan::Values{{row}}, plan::fields_like(row))).at(0);
  // A cast would round 1.5 to another row's key.
  const bool is_exact = column.type().is_integer() || column.type().is_decimal();
  if (found[0] != "true" || (is_exact && without_trailing_zeros(found[1]) != without_trailing_zeros(given))) {
    refuse(name, std::format("the value for {} is not a plain {}", column.text(), column.type().name),
           "write it as `headrace query` prints it");
  }
  return found[1];
}

// An overwritten column shows its key's newest value in every version, whichever row that came from.
Lineage through_overwrites(const Lineage& lineage, const plan::HistorySettings& history) {
  if (history.overwrite.empty()) return lineage;
  Lineage result{.untraced = lineage.untraced, .mixed = lineage.mixed};
  for (Lineage::Marks marks : lineage.paths) {
    for (auto& places : marks) {
      for (const std::size_t place : history.overwrite) places.erase(place);
      result.untraced |= std::ranges::find_first_of(places, history.key) == places.end();
    }
    if (std::ranges::none_of(marks, [](const auto& places) { return places.empty(); }))
      result.paths.insert(marks);
  }
  return result;
}

}  // namespace

ErasureScope::ErasureScope(Engine& engine, Session& session, const Catalog& catalog,
                           const ErasureOrder& order)
    : relations_(resolve_names(catalog, {order.relation})) {
  const RelationName origin = relations_.front();
  if (public_relation(catalog, origin) == nullptr)
    refuse(origin, "it has no rows yet", "`headrace wait` returns once it has");
  if (!origin.schema.empty() && catalog.tables.at(origin).current->table.hollow) {
    refuse(origin, "it is not staged", "erase from each history that shows the key");
  }
  if (origin.schema.empty() && history_named(catalog, origin) == nullptr)
    refuse(origin, "it keeps no history, and only follows its inputs", "erase from the table that it reads");
  read_key(session, catalog, order);
  trace(engine, catalog);
  require_current(catalog);
  if (order.keep_current || current_rows(session, catalog, origin) == 0) return;
  refuse(origin, "the row still exists, and the warehouse must go on matching the source",
         "delete it at the source first; or overwrite its values there, and add --keep-current");
}

void ErasureScope::read_key(Session& session, const Catalog& catalog, const ErasureOrder& order) {
  const RelationName& origin = relations_.front();
  const Layout layout(*public_relation(catalog, origin));
  const Fields& fields = layout.fields();
  Fields named;
  Lineage::Marks marks;
  for (const auto& [column, value] : order.key) {
    const Fields found = named_fields(layout, {column});
    if (found.empty())
      refuse(origin, "it has no column " + quote_name(column), "choose from " + names_of(fields, ", "));
    if (std::ranges::contains(named, found[0]))
      refuse(origin, quote_name(column) + " is named twice", "erase one key at a time");
    named.push_back(found[0]);
    marks.push_back({static_cast<std::size_t>(std::ranges::find(fields, found[0]) - fields.begin())});
    values_.push_back(spelled(session, origin, found[0], value));
  }
  // Another column would miss the row's states in which that had another value.
  if (const auto key = layout.key();
      key && !origin.schema.empty() && !std::ranges::is_permutation(*key, named))
    refuse(origin, "that is not its key", std::format("write {}=VALUE", names_of(*key, "=VALUE ")));
  lineages_[origin] = {.paths = {marks}};
  reads_[origin] = {};
  columns_[origin] = layout.record().columns;
}

void ErasureScope::trace(Engine& engine, const Catalog& catalog) {
  const std::unique_ptr<Binder> binder = engine.binder();
  const auto is_reached = [&](const RelationName& name) { return lineages_.contains(name); };
  for (const ModelPlan& model : plan_models(*binder, known_tables(catalog), stored_models(catalog))) {
    const RelationRecord* stored = public_relation(catalog, model.name());
    if (stored == nullptr || std::ranges::none_of(model.reads, is_reached)) continue;
    const plan::Plan bound =
        model.usable() ? binder->bind({model.settings.file, model.settings.sql}).plan : nullptr;
    Lineage lineage = bound ? plan::lineage_of(plan::normalize(bound), lineages_) : Lineage{.untraced = true};
    lineages_[model.name()] =
        model.history ? through_overwrites(lineage, *model.history) : std::move(lineage);
    reads_[model.name()] = model.reads;
    columns_[model.name()] = stored->columns;
    relations_.push_back(model.name());
  }
}

void ErasureScope::require_current(const Catalog& catalog) const {
  for (const RelationName& name : relations_) {
    const Stop* stop = stop_of(catalog, name);
    if (stop == nullptr && !(catalog.tables.contains(name) && catalog.tables.at(name).fresh)) continue;
    refuse(relations_.front(),
           std::format("{} is not current: {}", name.text(),
                       stop != nullptr ? stop->problem.cause : "it is being copied again"),
           "see `headrace status`, and erase once it is ready");
  }
}

// By name, which is how a history's edits and archives match their columns.
std::vector<std::vector<Fields>> ErasureScope::marks_in(const RelationName& name,
                                                        const Layout& layout) const {
  std::vector<std::vector<Fields>> paths;
  for (const Lineage::Marks& marks : lineage(name).paths) {
    std::vector<Fields>& parts = paths.emplace_back();
    for (const auto& places : marks) {
      std::vector<std::string> names;
      names.reserve(places.size());
      for (const std::size_t place : places) names.push_back(columns_.at(name).at(place).name);
      parts.push_back(named_fields(layout, names));
    }
  }
  return paths;
}

Expr ErasureScope::derives_from_key(const RelationName& name, const Layout& layout) const {
  Exprs paths;
  for (const std::vector<Fields>& parts : marks_in(name, layout)) {
    Exprs all;
    for (std::size_t part = 0; part < parts.size(); ++part) {
      Exprs any;
      for (const Expr& field : parts[part])
        any.push_back(plan::equal(field, typed(values_[part], field.type())));
      all.push_back(plan::any_of(any));
    }
    paths.push_back(plan::all_of(all));
  }
  return plan::any_of(paths);
}

Expr ErasureScope::is_unmarked(const RelationName& name, const Layout& layout) const {
  Exprs any;
  for (const std::vector<Fields>& parts : marks_in(name, layout)) {
    for (Exprs fields : parts) {
      for (Expr& each : fields) each = plan::is_null(each);
      any.push_back(plan::all_of(fields));
    }
  }
  return plan::any_of(any);
}

std::int64_t ErasureScope::current_rows(Session& session, const Catalog& catalog,
                                        const RelationName& name) const {
  const auto count = [&](const Layout& layout, const Expr& condition) {
    return session
        .summary(plan::filter(layout.live(), {derives_from_key(name, layout), condition}),
                 {plan::count_rows()})
        .at(0);
  };
  const Layout own(*public_relation(catalog, name));
  const ModelRecord* history = history_named(catalog, name);
  if (history == nullptr) return count(own, plan::truth(true));
  const Layout clashes(history->relations.at(history->relations.size() - 2));
  return count(own, is_open(own)) + count(clashes, plan::truth(true));
}

const ModelRecord* history_named(const Catalog& catalog, const RelationName& name) {
  return name.schema.empty() && catalog.models.at(name.name).settings.history ? &catalog.models.at(name.name)
                                                                              : nullptr;
}

Expr is_open(const Layout& versions) { return plan::is_null(versions.fields().back()); }

}  // namespace headrace
