#include "maintain/catch_up.h"

#include <algorithm>
#include <deque>

#include "maintain/refresh.h"

namespace headrace {
namespace {

using plan::Plan;
using plan::Timing;

// A relation as it was before some of its changes.
class PastInput final : public plan::Input {
 public:
  PastInput(const Relation& now, Plan later) : now_(&now), later_(std::move(later)) {}

  [[nodiscard]] const plan::Fields& fields() const override { return now_->fields(); }
  [[nodiscard]] Plan before() const override { return undo(now_->before(), later_); }

  [[nodiscard]] std::int64_t rows() const override { return now_->rows(); }
  [[nodiscard]] Plan matching(plan::Workspace& workspace, const Plan& probe,
                              const plan::Keys& keys) const override {
    return undo(now_->matching(workspace, probe, keys),
                plan::restrict(plan::JoinKind::kSemi, later_, probe, keys));
  }

 private:
  [[nodiscard]] Plan undo(const Plan& rows, const Plan& changes) const {
    if (!changes) return rows;
    return plan::copies(plan::net({plan::weighted(rows, 1), plan::negated(changes)}, fields(), Timing::kNet));
  }

  const Relation* now_;
  Plan later_;
};

class CatchUp {
 public:
  CatchUp(Session& session, Store& store, const ModelPlan& model)
      : session_(&session),
        store_(&store),
        model_(&model),
        source_(model.sources.empty() ? "" : *model.sources.begin()) {
    for (const std::string& source : model.sources)
      now_ = std::max(now_, store.catalog().sources.at(source).position->clock);
  }

  void run() {
    if (model_->stages.empty()) {
      commit(refresh(now_, Timing::kNet), now_);
      return;
    }
    if (model_->timing == Timing::kTimed) {
      if (advance(now_, Timing::kTimed)) return;
      // Searching is pointless while the present still fails.
      (void)refresh(now_, Timing::kNet);
      pass_failing_commits();
    }
    if (record().stop) commit(refresh(now_, Timing::kNet), now_);
  }

 private:
  [[nodiscard]] const ModelRecord& record() const {
    return store_->catalog().models.at(model_->settings.name);
  }
  [[nodiscard]] Micros standing() const { return record().stop->at.at(source_).clock; }
  Relation& input(const RelationName& name) {
    return store_->open(*session_, *public_relation(store_->catalog(), name));
  }

  std::vector<Micros> commit_times() {
    std::vector<Plan> changes;
    changes.reserve(model_->reads.size());
    for (const RelationName& name : model_->reads)
      changes.push_back(input(name).layout().changes_after(standing()));
    const plan::Fields time{plan::time_field()};
    std::vector<Micros> times{now_};
    for (const auto& row : session_->numbers(plan::distinct(plan::union_all(time, changes), time))) {
      if (row[0] < now_) times.push_back(row[0]);
    }
    std::ranges::sort(times);
    return times;
  }

  // Takes ever longer strides while they succeed, and halves them at a failure. At a commit that fails by
  // itself, looks for the nearest later one at which the SELECT works again, and jumps there.
  void pass_failing_commits() {
    const std::vector<Micros> times = commit_times();
    std::size_t done = 0;
    std::size_t stride = times.size() / 2;
    while (done < times.size()) {
      stride = std::clamp<std::size_t>(stride, 1, times.size() - done);
      if (advance(times[done + stride - 1], Timing::kTimed)) {
        done += stride;
        stride *= 2;
      } else if (stride > 1) {
        stride /= 2;
      } else {
        done = first_working(times, done);
        commit(refresh(times[done], Timing::kNet), times[done]);
        ++done;
      }
    }
  }

  std::size_t first_working(const std::vector<Micros>& times, std::size_t failing) {
    const auto fails = [&](Micros time) { return !attempt(time, Timing::kNet); };
    std::size_t reach = 1;
    while (failing + reach < times.size() - 1 && fails(times[failing + reach])) {
      failing += reach;
      reach *= 2;
    }
    const auto at = [&](std::size_t place) {
      return times.begin() + static_cast<std::ptrdiff_t>(std::min(place, times.size() - 1));
    };
    return static_cast<std::size_t>(std::partition_point(at(failing + 1), at(failing + reach), fails) -
                                    times.begin());
  }

  ModelUpdate refresh(Micros through, Timing timing) {
    InputChanges inputs;
    std::deque<PastInput> pasts;
    for (const RelationName& name : model_->reads) {
      const Relation& relation = input(name);
      InputChange& change = inputs[name] = {&relation, &relation, {}};
      if (model_->stages.empty()) continue;
      const Plan later = session_
                             ->hold(plan::net({relation.layout().changes_after(standing())},
                                              relation.fields(), Timing::kTimed))
                             .plan;
      change.before = &pasts.emplace_back(relation, later);
      change.update.timed =
          plan::filter(later, {plan::compare(plan::time_field(), "<=", plan::number(through))});
      if (timing == Timing::kNet)
        change.update.net = session_->hold(plan::net({change.update.timed}, relation.fields(), timing)).plan;
    }
    return refresh_model(*session_, *store_, *model_, record(), std::move(inputs),
                         {model_->stages.empty() ? through : standing(), through, timing});
  }

  std::optional<ModelUpdate> attempt(Micros through, Timing timing) {
    try {
      return refresh(through, timing);
    } catch (const Inconsistent&) {
      throw;
    } catch (const Error& error) {
      if (error.problem().retry == Retry::kLater) throw;
      return std::nullopt;
    }
  }

  bool advance(Micros through, Timing timing) {
    std::optional<ModelUpdate> update = attempt(through, timing);
    if (update) commit(std::move(*update), through);
    return update.has_value();
  }

  void commit(ModelUpdate update, Micros through) {
    ModelRecord next = record();
    next.counters = update.counters;
    next.computed_at = wall_clock();
    if (through == now_) {
      next.stop.reset();
    } else {
      next.stop->at.at(source_).clock = through;
    }
    // Whatever reads this model has been waiting for it.
    update.relations.back().keep_changes = true;
    store_->commit(*session_, {.models = {{model_->settings.name, next}}}, update.relations);
  }

  Session* session_;
  Store* store_;
  const ModelPlan* model_;
  std::string source_;
  Micros now_ = 0;
};

}  // namespace

bool can_catch_up(const ModelPlan& model, const Catalog& catalog) {
  if (model.stages.empty()) return true;
  // Only one source's commits, carried one by one, give every input's changes a common clock.
  if (model.sources.size() != 1 || !model.per_commit) return false;
  const std::string& source = *model.sources.begin();
  const auto& at = catalog.models.at(model.settings.name).stop->at;
  return at.contains(source) && at.at(source).clock >= catalog.sources.at(source).kept_since;
}

void catch_up(Session& session, Store& store, const ModelPlan& model) {
  CatchUp(session, store, model).run();
}

}  // namespace headrace
