#include "pipeline/status.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <format>

#include "base/text.h"
#include "plan/rewrite/lower.h"

namespace headrace {
namespace {

constexpr std::int64_t kSampledKeys = 10;
constexpr std::int64_t kLongestValue = 60;

double seconds_since(Micros time) {
  return static_cast<double>(std::max<Micros>(wall_clock() - time, 0)) / 1e6;
}

SourceStatus source_status(const SourceLink& link, const Catalog& catalog) {
  const SourceLink::View view = link.view();
  const auto record = catalog.sources.find(link.name);
  const std::optional<Position> position =
      view.reached || record == catalog.sources.end() ? view.reached : record->second.position;
  SourceStatus status{.name = link.name,
                      .state = position || view.state != "not running" ? view.state : "new",
                      .problem = view.problem};
  if (!position) return status;
  status.position = link.source->offset_text(position->offset);
  status.last_commit = position->clock;
  try {
    const LogState log = link.source->log_state();
    if (log.head) {
      status.lag_bytes = *log.head - std::min(*log.head, position->offset);
      status.retained_bytes = log.retained_bytes;
    }
    status.transport_lag_bytes = log.transport_lag_bytes;
    status.apply_lag_bytes = log.apply_lag_bytes;
    if (!status.problem) status.problem = log.warning;
  } catch (const Error& error) {
    if (!status.problem) status.problem = error.problem();
  }
  if (view.current_at) status.lag_seconds = seconds_since(*view.current_at);
  if (status.lag_bytes == 0) status.lag_seconds = 0;
  return status;
}

class Reporter {
 public:
  explicit Reporter(Plant& plant) : plant_(&plant), session_(plant.engine->connect()) {}

  Status report() && {
    for (const SourceLink& link : plant_->sources)
      status_.sources.push_back(source_status(link, plant_->store.snapshot()));
    std::optional<Transaction> transaction;
    const Catalog catalog = plant_->store.snapshot(&transaction, session_.get());
    for (const auto& [name, table] : catalog.tables) {
      add(name, "table", table.current ? &table.current->relation : nullptr, table.stop, {table.source});
      if (table.current && table.current->table.hollow && !table.stop)
        status_.relations.back().state = "not staged";
      if (table.fresh || (!table.current && !table.stop))
        status_.relations.back().state = table.current ? "stale" : "copying";
    }
    const std::map<std::string, Problem> broken = plant_->models.broken_edits();
    for (const auto& [name, model] : catalog.models) {
      add({.name = name}, "model", public_relation(catalog, {.name = name}), model.stop, model.sources);
      std::optional<Problem>& problem = status_.relations.back().problem;
      if (broken.contains(name)) problem = broken.at(name);
      if (!problem) problem = clashes_of(*session_, model);
    }
    return std::move(status_);
  }

 private:
  std::int64_t count(const plan::Plan& rows) { return session_->summary(rows, {plan::count_rows()}).at(0); }

  void add(const RelationName& name, const char* kind, const RelationRecord* stored,
           const std::optional<Stop>& stop, const std::set<std::string>& sources) {
    RelationStatus status{.name = name.text(), .kind = kind, .state = "ready"};
    if (stop) {
      status.state = stop->own ? "stopped" : "stale";
      status.problem = stop->problem;
    }
    std::vector<std::string> positions;
    for (std::size_t i = 0; stored != nullptr && i < status_.sources.size(); ++i) {
      const SourceStatus& source = status_.sources[i];
      if (!sources.contains(source.name) || (stop && !stop->at.contains(source.name))) continue;
      positions.push_back(
          source.name + " " +
          (stop ? plant_->sources[i].source->offset_text(stop->at.at(source.name).offset) : source.position));
      status.lag_seconds = std::max(
          status.lag_seconds, stop ? seconds_since(stop->at.at(source.name).clock) : source.lag_seconds);
    }
    status.position = joined(positions, ", ");
    if (stored != nullptr) status.rows = count(Layout(*stored).rows()) - count(Layout(*stored).ended());
    status_.relations.push_back(std::move(status));
  }

  Plant* plant_;
  std::unique_ptr<Session> session_;
  Status status_;
};

}  // namespace

Status status_of(Plant& plant) { return Reporter(plant).report(); }

plan::Fields named_fields(const Layout& layout, const std::vector<std::string>& names) {
  plan::Fields fields = layout.fields();
  std::erase_if(fields, [&](const plan::Expr& each) {
    return !names.empty() && std::ranges::none_of(names, [&](const std::string& name) {
      return absl::EqualsIgnoreCase(name, each.text());
    });
  });
  return fields;
}

std::vector<std::string> sample_keys(Session& session, const plan::Plan& rows, const plan::Fields& fields) {
  const plan::Plan first = plan::take(plan::distinct(rows, fields), {}, plan::ascending(fields),
                                      plan::number(0), plan::number(kSampledKeys));
  plan::Assignments texts;
  for (const plan::Expr& each : fields) {
    const plan::Expr text =
        plan::call("left", Type::text(), {plan::cast(each, Type::text()), plan::number(kLongestValue)});
    texts.emplace_back(plan::field_like(text), plan::coalesce(text, plan::literal("NULL", Type::text())));
  }
  std::vector<std::string> keys;
  for (const auto& row : session.texts(plan::project(first, texts)))
    keys.push_back("(" + joined(row, ", ") + ")");
  std::ranges::sort(keys);
  return keys;
}

std::optional<Problem> clashes_of(Session& session, const ModelRecord& model) {
  if (!model.settings.history || model.relations.empty()) return std::nullopt;
  const Layout clashes(model.relations.at(model.relations.size() - 2));
  const plan::Fields key = named_fields(clashes, model.settings.key);
  const std::vector<std::string> keys = sample_keys(session, clashes.live(), key);
  if (keys.empty()) return std::nullopt;
  return Problem{
      .what = std::format("some keys of {} have no open version", model.settings.name),
      .cause = std::format("({}) is duplicate or NULL for {}{}",
                           joined(key, ", ", [](const plan::Expr& each) { return each.text(); }),
                           joined(keys, ", "), std::ssize(keys) == kSampledKeys ? ", and perhaps more" : ""),
      .fix = "correct the source's rows; each key's history goes on once it is unique again",
      .place = model.settings.file};
}

}  // namespace headrace
