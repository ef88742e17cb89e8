#include "pipeline/installation.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <format>

#include "base/failpoint.h"
#include "pipeline/erase.h"
#include "pipeline/explain.h"
#include "pipeline/pipeline.h"
#include "pipeline/room.h"
#include "pipeline/status.h"
#include "pipeline/stops.h"
#include "pipeline/verify.h"
#include "project/file_moves.h"

namespace headrace {

class Installation::Parts {
 public:
  Parts(Project project, Access access) : plant(std::move(project), access) {}

  // Returns once the pipeline has all that was committed before the call, whether or not all is well.
  void catch_up(const std::stop_token& stop, std::vector<RelationName> resync = {}) {
    Request request{.resync = std::move(resync)};
    for (const SourceLink& link : plant.sources) request.offsets[link.name] = barrier_of(link, stop);
    plant.requests.ask(std::move(request), stop);
  }

  Plant plant;
  std::mutex verifying;

 private:
  // A source that is being restarted is waited for, but not without end.
  static LogOffset barrier_of(const SourceLink& link, const std::stop_token& stop) {
    for (const Stopwatch watch;;) {
      try {
        return link.source->barrier();
      } catch (const Error& error) {
        if (error.problem().retry != Retry::kLater || watch.elapsed() > std::chrono::seconds(15) ||
            stop.stop_requested())
          throw;
        Bell().wait(std::chrono::milliseconds(200), stop);
      }
    }
  }
};

Installation::Installation(Project project, Access access)
    : parts_(std::make_unique<Parts>(std::move(project), access)) {}

Installation::~Installation() = default;

void Installation::run(const RunOptions& options, std::stop_token stop) {
  run_pipeline(parts_->plant, options, stop);
}

void Installation::wait(std::stop_token stop) {
  parts_->catch_up(stop);
  parts_->plant.require_healthy();
}

void Installation::resync(const std::vector<std::string>& relations, std::stop_token stop) {
  // What the log still holds must become versions first; a copy would reduce it to one difference.
  parts_->catch_up(stop);
  parts_->catch_up(stop, resolve_names(parts_->plant.store.snapshot(), relations));
  parts_->plant.require_healthy();
}

std::vector<Comparison> Installation::verify(const std::vector<std::string>& relations,
                                             std::stop_token stop) {
  const std::scoped_lock alone(parts_->verifying);
  parts_->catch_up(stop);
  return verify_relations(parts_->plant, resolve_names(parts_->plant.store.snapshot(), relations), stop);
}

std::vector<Erased> Installation::foresee(const ErasureOrder& order, std::stop_token stop) {
  (void)resolve_names(parts_->plant.store.snapshot(), {order.relation});
  // The log may still hold changes of the key, and the deletion that the erasure needs.
  parts_->catch_up(stop);
  return foresee_erasure(parts_->plant.project, parts_->plant.store, order);
}

void Installation::back_up(const std::filesystem::path& file, std::stop_token stop) {
  Plant& plant = parts_->plant;
  if (plant.store.snapshot().sources.empty())
    throw Error({.what = "there is no warehouse yet", .fix = "`headrace run` makes it"});
  require_room_for_copy(plant.project.warehouse.file, plant.project.state_folder());
  const std::filesystem::path copy = plant.engine->copy(stop);
  match_access(copy, plant.project.warehouse.file);
  move_file(copy, file, stop);
  failpoint("backup written");
}

std::vector<Problem> Installation::query(const std::string& sql, CellEncoding encoding, AnswerSink& sink,
                                         std::stop_token stop) {
  Plant& plant = parts_->plant;
  const Catalog catalog = plant.store.snapshot();
  std::vector<std::pair<RelationName, const Stop*>> doubtful;
  for (const RelationName& name : resolve_names(catalog, {})) {
    const Stop* stopped = stop_of(catalog, name);
    if (stopped != nullptr || public_relation(catalog, name) == nullptr) doubtful.emplace_back(name, stopped);
  }
  if (!doubtful.empty()) {
    try {
      const std::vector<RelationName> read = plant.engine->binder()->references({"", sql});
      std::erase_if(doubtful, [&](const auto& each) {
        return std::ranges::none_of(read, [&](const RelationName& name) {
          return absl::EqualsIgnoreCase(name.text(), each.first.text());
        });
      });
    } catch (const Error&) {
      // It is no plain SELECT, so any stale relation may be in it.
      std::erase_if(doubtful,
                    [&](const auto& each) { return public_relation(catalog, each.first) == nullptr; });
    }
  }
  std::vector<Problem> warnings;
  for (const auto& [name, stopped] : doubtful) {
    const std::string cause = stopped != nullptr ? stopped->problem.what + ": " + stopped->problem.cause
                                                 : "its first copy is not complete";
    if (public_relation(catalog, name) == nullptr) {
      throw Error({.what = name.text() + " is not ready",
                   .cause = cause,
                   .fix = "`headrace wait` returns once it is"});
    }
    warnings.push_back({.what = name.text() + " is stale", .cause = cause, .fix = stopped->problem.fix});
  }

  const std::unique_ptr<Session> session = plant.engine->connect();
  const std::stop_callback cancel(stop, [&] { session->interrupt(); });
  session->answer(sql, encoding, sink);
  return warnings;
}

Status Installation::status() { return status_of(parts_->plant); }

Explanation Installation::explain(const Project& project, const std::string& model) {
  Plant& plant = parts_->plant;
  const Catalog catalog = plant.store.snapshot();
  std::map<RelationName, KnownTable> tables = known_tables(catalog);
  const auto plan_it = [&] {
    const std::vector<ModelPlan> plans = plan_models(*plant.engine->binder(), tables, project.models);
    auto found = std::ranges::find_if(
        plans, [&](const ModelPlan& each) { return absl::EqualsIgnoreCase(each.settings.name, model); });
    if (found == plans.end()) {
      throw Error({.what = "there is no model " + model,
                   .cause = std::format("models/{}.sql does not exist", model),
                   .fix = "`headrace check` lists the models"});
    }
    while (found->lacks && found->lacks->schema.empty())
      found = std::ranges::find(plans, *found->lacks, &ModelPlan::name);
    if (found->problem) throw Error(*found->problem);
    if (found->lacks)
      throw Error({.what = "cannot plan " + model,
                   .cause = found->lacks->text() + " cannot be followed",
                   .fix = "see `headrace check`"});
    return explanation_of(*found);
  };
  try {
    return plan_it();
  } catch (const Error&) {
    // It may read tables that are not staged yet.
    for (const SourceLink& link : plant.sources) {
      for (const Table& table : link.source->inspect().tables) tables[table.name] = {link.name, table};
    }
    return plan_it();
  }
}

}  // namespace headrace
