#include "pipeline/pipeline.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <cstdlib>
#include <list>

#include "base/failpoint.h"
#include "base/log.h"
#include "pipeline/detach.h"
#include "pipeline/housekeeping.h"
#include "pipeline/preflight.h"
#include "pipeline/resources.h"
#include "pipeline/stops.h"

namespace headrace {
namespace {

// `--once` gives up on a lost source after this many attempts, about a quarter of a minute.
constexpr int kAttemptsForOnce = 7;

class Pipeline {
 public:
  Pipeline(Plant& plant, const RunOptions& options)
      : plant_(&plant),
        housekeeping_(plant.store, plant.sessions, plant.project.warehouse.keep),
        once_(options.once) {
    const Resources resources(plant.project);
    const Catalog& catalog = plant.store.catalog();
    const std::string home = plant.project.warehouse.file.string();
    std::map<std::string, Inspection> inspections = preflight(plant, options);
    // One pass over a backlog would end before an index had paid for itself.
    if (forced_path() == Path::kIndexed || (forced_path() == Path::kBySize && !once_))
      plant.store.use_indexes(resources.index_bytes, forced_path() == Path::kIndexed);

    CatalogEdit edit;
    for (const SourceLink& link : plant.sources) {
      const auto stored = catalog.sources.find(link.name);
      if (stored == catalog.sources.end()) {
        edit.sources[link.name] = SourceRecord{link.identity, home};
      } else if (stored->second.identity == link.identity && stored->second.home != home) {
        edit.sources.emplace(link.name, stored->second).first->second->home = home;
      }
      if (!inspections.contains(link.name)) continue;
      for (const Table& table : inspections.at(link.name).tables) {
        if (!catalog.tables.contains(table.name)) edit.tables[table.name] = TableRecord{.source = link.name};
      }
    }
    plant.models.revise(edit);
    forget_detached_sources(plant);

    for (SourceLink& link : plant.sources) {
      auto inspection = inspections.extract(link.name);
      const Capture capture =
          std::ranges::find(plant.project.sources, link.name, &SourceSettings::name)->capture;
      sources_.emplace_back(
          link,
          SourceContext{
              &plant.store, &plant.sessions, &plant.models, &plant.bell, home, resources.epoch_bytes,
              resources.copy_workers, options.on_copy_progress,
              capture == Capture::kFiles || capture == Capture::kDebeziumFile || capture == Capture::kKafka},
          inspection ? std::optional(std::move(inspection.mapped())) : std::nullopt);
    }
  }

  void run(const std::stop_token& stop) {
    std::future<void> caught_up;
    if (once_) {
      Request& own = open_.emplace_back();
      for (const SourceLink& link : plant_->sources) own.offsets[link.name] = link.source->barrier();
      for (SourceRunner& source : sources_) source.end_at(own.offsets.at(source.name()));
      caught_up = own.done.get_future();
    }
    while (!stop.stop_requested()) {
      bool moved = false;
      const std::int64_t epochs = plant_->models.epochs();
      for (SourceRunner& source : sources_) moved = source.step() || moved;
      for (Request& request : plant_->requests.take()) admit(open_.emplace_back(std::move(request)));
      plant_->models.tend();
      std::erase_if(open_, [&](Request& request) { return serve(request); });
      if (once_ && caught_up.wait_for(std::chrono::seconds(0)) == std::future_status::ready) break;
      housekeeping_.tend(plant_->models.epochs() != epochs);
      if (!moved) plant_->bell.wait(std::chrono::milliseconds(200), stop);
    }
    for (SourceRunner& source : sources_) source.finish();
    housekeeping_.finish();
    if (!once_ || stop.stop_requested()) return;
    caught_up.get();
    plant_->require_healthy();
  }

 private:
  void admit(const Request& request) {
    const Catalog& catalog = plant_->store.catalog();
    for (const RelationName& name : request.resync) {
      if (const auto table = catalog.tables.find(name); table != catalog.tables.end()) {
        const auto source = std::ranges::find(sources_, table->second.source, &SourceRunner::name);
        if (source != sources_.end()) source->resync(name, "a resync was asked for");
      } else if (name.schema.empty() && catalog.models.contains(name.name)) {
        ModelRecord outdated = catalog.models.at(name.name);
        outdated.signature.clear();
        plant_->models.revise({.models = {{name.name, outdated}}});
      }
    }
    for (SourceRunner& source : sources_) source.try_again();
    plant_->bell.ring();
  }

  // Returns whether the request is over.
  bool serve(Request& request) {
    bool reached = true;
    bool settled = true;
    for (const SourceRunner& source : sources_) {
      const auto offset = request.offsets.find(source.name());
      if (offset == request.offsets.end() ||
          (source.reached(offset->second) && (!request.settle || source.settled())))
        continue;
      const std::optional<Problem>& failure = source.failure();
      if (failure &&
          (failure->retry == Retry::kAfterFix || (once_ && source.failures() >= kAttemptsForOnce))) {
        request.done.set_exception(std::make_exception_ptr(Error(*failure)));
        return true;
      }
      reached = reached && source.reached(offset->second);
      settled = false;
    }
    if (!reached || !settled) return false;
    // What mends a stopped relation may have been among the commits just applied.
    if (request.settle && !std::exchange(request.retried, true)) {
      for (SourceRunner& source : sources_) source.hurry();
      plant_->models.hurry();
      plant_->bell.ring();
      return false;
    }
    request.done.set_value();
    return true;
  }

  Plant* plant_;
  Housekeeping housekeeping_;
  bool once_;
  std::list<SourceRunner> sources_;
  std::list<Request> open_;
};

}  // namespace

// A copy of a warehouse must not read from the original's slot, or each would lose what the other took.
std::string identity_for(const Project& project, const Catalog& catalog, const std::string& source) {
  const auto stored = catalog.sources.find(source);
  if (stored == catalog.sources.end() || stored->second.identity.empty()) return project_identity(project);
  const std::filesystem::path home = stored->second.home;
  std::error_code unreadable;
  const bool copied = std::filesystem::exists(home, unreadable) &&
                      !std::filesystem::equivalent(home, project.warehouse.file, unreadable);
  return copied ? project_identity(project) : stored->second.identity;
}

Plant::Plant(Project opened, Access access)
    : project(std::move(opened)),
      engine(open_engine(engine_options(project, access))),
      store(*engine, access == Access::kWrite),
      sessions(*engine),
      models(project.models, store, sessions) {
  for (const SourceSettings& settings : project.sources) {
    const std::string identity = identity_for(project, store.catalog(), settings.name);
    SourceOptions options = source_options(project, identity);
    for (const auto& [name, table] : store.catalog().tables) {
      if (table.source == settings.name && table.current) options.staged.push_back(table.current->table);
    }
    sources.emplace_back(settings.name, identity, open_source(settings, options));
  }
}

void Plant::require_healthy() const {
  std::vector<Problem> edits;
  for (const auto& [name, problem] : models.broken_edits()) edits.push_back(problem);
  require_none_stopped(store.snapshot(), edits);
}

void run_pipeline(Plant& plant, const RunOptions& options, const std::stop_token& stop) {
  const absl::Cleanup close = [&] { plant.requests.close(); };
  // Work that is short ends cleanly; a long build or epoch is cut off, and done again by the next run.
  std::jthread cutter([&](const std::stop_token& over) {
    Bell stopped;
    const std::stop_callback ring(stop, [&] { stopped.ring(); });
    while (!stop.stop_requested() && !over.stop_requested()) stopped.wait(std::chrono::hours(1), over);
    for (auto grace = std::chrono::milliseconds(3000); !over.stop_requested();
         grace = std::chrono::milliseconds(50)) {
      Bell().wait(grace, over);
      if (!over.stop_requested()) plant.sessions.interrupt();
    }
  });
  // Its end fails the open requests, whose callers may then ask for a stop; that must not hide the error.
  std::optional<Pipeline> pipeline;
  try {
    pipeline.emplace(plant, options).run(stop);
  } catch (const Error& error) {
    if (!stop.stop_requested()) throw;
    log::debug("stopped in the middle of some work: {}", error.what());
  }
}

}  // namespace headrace
