#include "pipeline/verify.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <format>

#include "maintain/refresh.h"
#include "pipeline/archive_rows.h"
#include "pipeline/status.h"
#include "pipeline/stops.h"

namespace headrace {
namespace {

using plan::Plan;

// The warehouse at one commit, while the pipeline goes on.
class Verifier {
 public:
  Verifier(Plant& plant, const std::stop_token& stop)
      : plant_(&plant),
        session_(plant.engine->connect()),
        cancel_(stop, [this] { session_->interrupt(); }),
        catalog_(plant.store.snapshot(&transaction_, session_.get())) {}

  // Only a stopped table may have no snapshot.
  Comparison table(const RelationName& name, Snapshot* snapshot, const std::stop_token& stop) {
    if (const std::optional<Comparison> stopped = not_current(name)) return *stopped;
    const Table& staged = catalog_.tables.at(name).current->table;
    if (staged.hollow) return {.relation = name.text(), .note = "not compared: it is not staged"};
    const Layout layout(*public_relation(catalog_, name));
    plan::Held rows;
    try {
      if (Archive* archive = snapshot->archive()) return against_archive(name, layout, *archive, stop);
      const Table table = staged.query.empty() ? snapshot->describe(name) : staged;
      if (!std::ranges::equal(table.columns, layout.record().columns, {}, &Column::name, &Column::name)) {
        return {.relation = name.text(), .note = "its columns differ from the source's", .failed = true};
      }
      std::mutex one_at_a_time;
      snapshot->copy(
          table,
          [&](std::size_t, const Batch& batch, double) {
            const std::scoped_lock lock(one_at_a_time);
            session_->add(rows, {&batch, 1}, layout.fields());
          },
          stop);
    } catch (const TableError& error) {
      return {.relation = name.text(), .note = error.what(), .failed = true};
    }
    return compare(name, rows.plan, layout.live(), layout.fields(), layout.key().value_or(layout.fields()));
  }

  std::vector<Comparison> models(const std::vector<RelationName>& names) {
    const std::vector<ModelSettings> settings = stored_models(catalog_);
    std::vector<Comparison> results;
    for (const ModelPlan& plan : plan_models(*plant_->engine->binder(), known_tables(catalog_), settings)) {
      if (std::ranges::contains(names, plan.name())) results.push_back(model(plan));
    }
    return results;
  }

 private:
  Comparison against_archive(const RelationName& name, const Layout& layout, Archive& archive,
                             const std::stop_token& stop) {
    const Table& table = catalog_.tables.at(name).current->table;
    if (!archive.has_all(table))
      return {.relation = name.text(), .note = "not compared: the source no longer has all of its changes"};
    const Plan rows = replayed_rows(*session_, archive, table, stop);
    return compare(name, rows ? plan::project(rows, plan::assign(layout.fields(), rows->fields)) : nullptr,
                   layout.live(), layout.fields(), layout.key().value_or(layout.fields()));
  }

  [[nodiscard]] std::optional<Comparison> not_current(const RelationName& name) const {
    const Stop* stop = stop_of(catalog_, name);
    if (stop == nullptr && public_relation(catalog_, name) != nullptr) return std::nullopt;
    return Comparison{.relation = name.text(),
                      .note = stop != nullptr ? stop->problem.text() : "it has not been copied yet",
                      .failed = true};
  }

  Comparison model(const ModelPlan& model) {
    if (const std::optional<Comparison> stopped = not_current(model.name())) return *stopped;
    if (model.scheduled) return {.relation = model.settings.name, .note = "not compared: " + model.reason};
    const ModelRecord& record = catalog_.models.at(model.settings.name);
    const Layout layout(record.relations.back());
    const plan::Fields row(layout.fields().begin(), layout.fields().begin() + std::ssize(model.columns));
    Plan stored = layout.live();
    if (model.history) {
      const Layout clashes(record.relations.at(record.relations.size() - 2));
      stored = plan::union_all(row, {plan::filter(stored, {plan::is_null(layout.fields().back())}),
                                     plan::project(clashes.live(), plan::assign(row, clashes.fields()))});
    }
    // The SELECT's own text reads the public names, just as a user's query would.
    std::map<RelationName, View> inputs;
    for (const RelationName& name : model.ordered ? model.reads : std::vector<RelationName>{}) {
      const Layout input(*public_relation(catalog_, name));
      inputs.emplace(name, input.view(input.live()));
    }
    const Plan wanted = recompute(*session_, model, inputs);
    const plan::Fields key = model.settings.key.empty() && !model.history
                                 ? layout.key().value_or(row)
                                 : named_fields(layout, model.settings.key);
    Comparison result =
        compare(model.name(), wanted ? plan::project(wanted, plan::assign(row, wanted->fields)) : nullptr,
                stored, row, key.empty() ? row : key);
    if (model.ordered) result.note = "compared with its SELECT in a fixed order";
    if (const std::optional<Problem> clashes = clashes_of(*session_, record))
      result.note = clashes->what + ": " + clashes->cause;
    return result;
  }

  Comparison compare(const RelationName& name, const Plan& wanted, const Plan& stored,
                     const plan::Fields& row, const plan::Fields& key) {
    const Plan difference = session_
                                ->hold(plan::net({plan::weighted(wanted, 1), plan::weighted(stored, -1)}, row,
                                                 plan::Timing::kNet))
                                .plan;
    const auto total = [&](const Plan& changes) {
      return session_
          ->summary(changes, {plan::sum_of(plan::field("rows", Type::bigint()), plan::weight_field())})
          .at(0);
    };
    return {.relation = name.text(),
            .rows = total(plan::weighted(stored, 1)),
            .missing = total(plan::insertions(difference)),
            .unexpected = -total(plan::retractions(difference)),
            .differing_keys = sample_keys(*session_, difference, key),
            .failed = difference != nullptr};
  }

  Plant* plant_;
  std::unique_ptr<Session> session_;
  std::stop_callback<std::function<void()>> cancel_;
  std::optional<Transaction> transaction_;
  Catalog catalog_;
};

}  // namespace

std::vector<RelationName> resolve_names(const Catalog& catalog, const std::vector<std::string>& names) {
  std::vector<RelationName> all;
  all.reserve(catalog.tables.size() + catalog.models.size());
  for (const auto& [name, record] : catalog.tables) all.push_back(name);
  for (const auto& [name, record] : catalog.models) all.push_back({.name = name});
  if (names.empty()) return all;
  std::vector<RelationName> chosen;
  for (const std::string& name : names) {
    const auto found = std::ranges::find_if(
        all, [&](const RelationName& each) { return absl::EqualsIgnoreCase(each.text(), name); });
    if (found == all.end()) {
      throw Error({.what = "there is no relation " + name,
                   .cause = "it is neither a staged table nor a model",
                   .fix = "name a table as SOURCE.TABLE; `headrace status` lists them all"});
    }
    if (!std::ranges::contains(chosen, *found)) chosen.push_back(*found);
  }
  return chosen;
}

std::vector<Comparison> verify_relations(Plant& plant, const std::vector<RelationName>& names,
                                         const std::stop_token& stop) {
  const Catalog catalog = plant.store.snapshot();
  const auto source_of = [&](const RelationName& name) {
    return catalog.tables.contains(name) ? catalog.tables.at(name).source : "";
  };
  std::map<std::string, std::unique_ptr<Snapshot>> snapshots;
  std::optional<Verifier> verifier;
  {
    // The log halts at each source's snapshot just long enough for a read transaction to begin there.
    const absl::Cleanup resume = [&] {
      for (SourceLink& link : plant.sources) link.gate.lift();
    };
    Request request{.settle = false};
    for (SourceLink& link : plant.sources) {
      if (!std::ranges::contains(names, link.name, source_of)) continue;
      link.gate.set_limit(
          [&] { return (snapshots[link.name] = link.source->snapshot(stop))->position().offset; });
      request.offsets[link.name] = snapshots[link.name]->position().offset;
    }
    plant.requests.ask(std::move(request), stop);
    verifier.emplace(plant, stop);
  }
  std::vector<Comparison> results;
  for (const RelationName& name : names) {
    if (!name.schema.empty())
      results.push_back(verifier->table(name, snapshots[source_of(name)].get(), stop));
  }
  snapshots.clear();
  std::ranges::move(verifier->models(names), std::back_inserter(results));
  return results;
}

}  // namespace headrace
