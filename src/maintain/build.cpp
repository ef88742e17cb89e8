#include "maintain/build.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <format>

#include "base/text.h"
#include "maintain/refresh.h"
#include "plan/delta/follower.h"

namespace headrace {
namespace {

using plan::Expr;
using plan::Fields;
using plan::Plan;

std::vector<Column> columns_of(const Fields& fields) {
  std::vector<Column> columns;
  for (const Expr& each : fields) columns.push_back({each.text(), each.type()});
  return columns;
}

// An edited model's old versions in its new columns, which are matched by name.
Plan carried_versions(const ModelPlan& model, const ModelRecord& previous, const Layout& target,
                      Micros time) {
  const Layout old(previous.relations.back());
  plan::Assignments columns;
  for (const Expr& wanted : target.fields()) {
    const auto found = std::ranges::find_if(
        old.fields(), [&](const Expr& each) { return absl::EqualsIgnoreCase(each.text(), wanted.text()); });
    columns.emplace_back(wanted, found == old.fields().end()
                                     ? plan::null(wanted.type())
                                     : Expr(Expr::Kind::kTryCast, wanted.type(), "", {*found}));
  }
  Plan versions = plan::project(old.live(), columns);
  const Expr& id = target.fields().at(model.columns.size());
  const Expr& valid_to = target.fields().back();
  // Under another key the open versions need not be unique.
  if (previous.settings.key != model.settings.key) {
    versions = plan::extend(
        versions, {{valid_to, plan::coalesce(valid_to, plan::literal(iso_8601(time), valid_to.type()))}});
  }
  std::vector<plan::Call> newest;
  plan::Assignments overwritten;
  for (const Expr& each : plan::pick(target.fields(), model.history->overwrite)) {
    newest.push_back({.result = plan::field_like(each),
                      .function = "first_value",
                      .args = {each},
                      .order = {{.value = id, .descending = true}}});
    overwritten.emplace_back(each, newest.back().result);
  }
  if (newest.empty()) return versions;
  return plan::select(
      plan::extend(plan::window(versions, plan::pick(target.fields(), model.history->key), newest),
                   overwritten),
      target.fields());
}

// Whether every value of the old versions is still there in the new.
bool carries_everything(const ModelPlan& model, const ModelRecord& previous) {
  const std::vector<Column> columns = model.public_columns();
  const auto kept = [&](const Column& column) { return std::ranges::contains(columns, column); };
  const auto was_overwritten = [&](const std::string& name) {
    return std::ranges::contains(previous.settings.overwrite, name);
  };
  return std::ranges::all_of(previous.relations.back().columns, kept) &&
         std::ranges::all_of(model.settings.overwrite, was_overwritten) &&
         (model.settings.overwrite.empty() || previous.settings.key == model.settings.key);
}

class Builder {
 public:
  Builder(Session& session, Store& store, const ModelPlan& model, const Catalog& catalog)
      : session_(&session), store_(&store), model_(&model) {
    for (const RelationName& name : model.reads) add_input(name, *public_relation(catalog, name));
  }

  void build(ModelRecord& record, const ModelRecord& previous, Micros time) {
    const std::vector<plan::Stage>& stages = model_->stages;
    for (std::size_t i = 0; i + 1 < stages.size(); ++i) {
      create(record, columns_of(stages[i].plan->fields), key_of(stages[i])).fill(*session_, whole(stages[i]));
      add_input(stages[i].name, record.relations.back());
    }
    const Plan rows = stages.empty() ? recompute(*session_, *model_, inputs_) : whole(stages.back());
    if (model_->history) create(record, model_->columns, std::nullopt);
    const Layout own = create(record, model_->public_columns(), model_->public_key());
    if (!model_->history) {
      own.fill(*session_, rows);
      return;
    }
    if (previous.settings.history && !previous.relations.empty()) {
      time = std::max(time, previous.counters.clock + 1);
      own.fill(*session_, carried_versions(*model_, previous, own, time));
      if (!carries_everything(*model_, previous)) record.archives.push_back(previous.relations.back());
    }
    const ModelUpdate update = replace_history(*session_, *store_, *model_, record, rows, time);
    store_->commit(*session_, {}, update.relations);
    record.counters = update.counters;
  }

 private:
  void add_input(const RelationName& name, const RelationRecord& record) {
    const Relation& relation = store_->open(*session_, record);
    inputs_.emplace(name, relation.layout().view(relation.before()));
  }

  [[nodiscard]] Plan whole(const plan::Stage& stage) const {
    return plan::resolve(plan::whole_stage(stage),
                         [&](const RelationName& name) { return inputs_.at(name).plan; });
  }

  Layout create(ModelRecord& record, std::vector<Column> columns,
                std::optional<std::vector<std::size_t>> key) {
    Layout layout = store_->create(*session_, std::move(columns), std::move(key));
    record.relations.push_back(layout.record());
    return layout;
  }

  Session* session_;
  Store* store_;
  const ModelPlan* model_;
  std::map<RelationName, View> inputs_;
};

}  // namespace

std::string signature_of(const ModelPlan& model, const Catalog& catalog) {
  std::string text = model.text;
  for (const Column& column : model.columns)
    text += std::format("\n{} {}", quote_name(column.name), column.type.name);
  for (const RelationName& name : model.reads)
    text += std::format("\n{}", public_relation(catalog, name)->number);
  return digest(text);
}

ModelRecord build_model(Session& session, Store& store, const ModelPlan& model, const Catalog& catalog,
                        const ModelRecord& previous, Micros time) {
  ModelRecord record{.settings = model.settings,
                     .signature = signature_of(model, catalog),
                     .sources = model.sources,
                     .computed_at = wall_clock()};
  if (model.history) {
    record.archives = previous.archives;
    record.counters = previous.counters;
  }
  try {
    Builder(session, store, model, catalog).build(record, previous, time);
  } catch (const Error&) {
    for (const RelationRecord& made : record.relations) store.discard(session, made);
    throw;
  }
  return record;
}

}  // namespace headrace
