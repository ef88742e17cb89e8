#include "pipeline/erase.h"

#include <algorithm>
#include <format>
#include <set>

#include "base/failpoint.h"
#include "pipeline/erase_scope.h"
#include "pipeline/replacement.h"
#include "pipeline/status.h"

namespace headrace {
namespace {

using plan::Plan;
using Outcome = Erased::Outcome;

std::int64_t count(Session& session, const Plan& rows) {
  return session.summary(rows, {plan::count_rows()}).at(0);
}

// An open version follows from the present rows, so it is not erased.
Plan closed_versions(const Layout& history, const plan::Expr& condition) {
  return plan::filter(history.live(), {plan::negation(is_open(history)), condition});
}

// Says, relation by relation, what there is to erase and what cannot be reached.
class Survey {
 public:
  Survey(Session& session, const ErasureScope& scope) : session_(&session), scope_(&scope) {}

  void add(const Catalog& catalog, const RelationName& name) {
    if (std::ranges::any_of(scope_->reads(name),
                            [&](const auto& input) { return changed_.contains(input); })) {
      changed_.insert(name);
      lines_.push_back({name.text(), Outcome::kRebuilt, std::nullopt,
                        "it reads erased versions, and loses the rows that derive from them"});
    }
    const ModelRecord* history = history_named(catalog, name);
    if (name.schema.empty() && history == nullptr) return;
    if (history != nullptr) {
      add_history(name, *history);
    } else {
      const Layout table(*public_relation(catalog, name));
      const Plan kept = plan::filter(table.past(), {scope_->derives_from_key(name, table)});
      lines_.push_back({name.text(), Outcome::kErased, count(*session_, kept), "kept changes"});
    }
    add_if_any({name.text(), Outcome::kKept, scope_->current_rows(*session_, catalog, name),
                "current rows, as long as they follow from the source"});
  }

  std::vector<Erased> finish(const Project& project) && {
    if (const RelationName& origin = scope_->relations().front(); origin.schema.empty())
      unreached("inputs of " + origin.name, "their kept changes and versions; erase from the table as well");
    for (const std::filesystem::path& file : replaced_warehouses(project))
      unreached(file.filename().string(), "a restore has kept it; delete it");
    unreached("backups", "and any other copy of the warehouse; restoring one brings the rows back");
    unreached("source", "its dead rows, its log and its backups, and other tables that name the key");
    unreached("messages", "errors in logs and in _headrace.gaps may quote values");
    unreached("disk", "the blocks of the old file are freed, not overwritten");
    std::ranges::stable_sort(lines_, {}, &Erased::outcome);
    return std::move(lines_);
  }

 private:
  void add_history(const RelationName& name, const ModelRecord& history) {
    constexpr const char* kUnmarked = "versions with no value in the columns that hold the key";
    const plan::Lineage& lineage = scope_->lineage(name);
    const Layout own(history.relations.back());
    if (!lineage.paths.empty()) {
      lines_.push_back({name.text(), Outcome::kErased,
                        count(*session_, closed_versions(own, scope_->derives_from_key(name, own))),
                        "versions"});
      if (lines_.back().rows > 0) changed_.insert(name);
    }
    add_if_any({name.text(), Outcome::kNotReached,
                count(*session_, closed_versions(own, scope_->is_unmarked(name, own))), kUnmarked});
    std::string place = name.text();
    for (std::size_t i = 0; i < history.archives.size(); ++i) {
      const Layout archive(history.archives[i]);
      const std::string archive_name = archive_of(name.name, i).text();
      const auto matching = [&](const plan::Expr& condition) {
        return count(*session_, plan::filter(archive.live(), {condition}));
      };
      add_if_any(
          {archive_name, Outcome::kErased, matching(scope_->derives_from_key(name, archive)), "versions"});
      add_if_any(
          {archive_name, Outcome::kNotReached, matching(scope_->is_unmarked(name, archive)), kUnmarked});
      place += ", " + archive_name;
    }
    if (lineage.mixed) unreached(place, "earlier versions counted the row together with others");
    if (lineage.untraced) {
      unreached(place,
                std::format("its columns do not always show the key; use `headrace erase {} COLUMN=VALUE`",
                            name.name));
    }
  }

  void add_if_any(Erased line) {
    if (line.rows > 0) lines_.push_back(std::move(line));
  }

  void unreached(std::string place, std::string why) {
    lines_.push_back({std::move(place), Outcome::kNotReached, std::nullopt, std::move(why)});
  }

  Session* session_;
  const ErasureScope* scope_;
  std::set<RelationName> changed_;
  std::vector<Erased> lines_;
};

// The versions without the `erased` ones. What is left of their keys is numbered from 1 again, so that each
// still has a first version for `as_of`.
Plan surviving_versions(const Layout& history, const plan::Fields& key, const Plan& erased) {
  const plan::Keys by_key = plan::same_keys(key, key);
  const plan::Expr id = history.key()->front();
  const plan::Expr version = named_fields(history, {"version"}).front();
  const plan::Expr place = plan::field_like(version);
  const Plan left = without_ended(history.live(), erased);
  const Plan numbered =
      plan::window(plan::restrict(plan::JoinKind::kSemi, left, erased, by_key), plan::sortable(key),
                   {{.result = place, .function = "row_number", .order = plan::ascending({id})}});
  return plan::union_all(history.row_fields(), {plan::restrict(plan::JoinKind::kAnti, left, erased, by_key),
                                                plan::extend(numbered, {{version, place}})});
}

class Eraser {
 public:
  Eraser(Engine& engine, const ErasureOrder& order)
      : store_(engine, true),
        sessions_(engine),
        session_(engine.connect()),
        models_(stored_models(store_.catalog()), store_, sessions_),
        scope_(engine, *session_, store_.catalog(), order) {}

  std::vector<Erased> erase(const Project& project) {
    Survey survey(*session_, scope_);
    for (const RelationName& name : scope_.relations()) {
      survey.add(store_.catalog(), name);
      if (const ModelRecord* history = history_named(store_.catalog(), name)) erase_versions(name, *history);
    }
    Transaction transaction(*session_);
    for (const RelationName& name : scope_.relations()) erase_hidden_rows(name);
    failpoint("erasing");
    transaction.commit();
    return std::move(survey).finish(project);
  }

 private:
  // The history is swapped for one without them, in the commit that rebuilds all that reads it. A history
  // among those closes the versions that came from the erased ones, and has its own turn later.
  void erase_versions(const RelationName& name, ModelRecord history) {
    const Layout old(history.relations.back());
    const Plan erased = session_->hold(closed_versions(old, scope_.derives_from_key(name, old))).plan;
    if (!erased) return;
    const Layout fresh = store_.create(*session_, old.record().columns, old.record().key);
    session_->insert(fresh.rows_table(),
                     surviving_versions(old, named_fields(old, history.settings.key), erased));
    history.relations.back() = fresh.record();
    models_.revise({.models = {{name.name, history}}});
    scope_.require_current(store_.catalog());
  }

  void erase_hidden_rows(const RelationName& name) {
    const auto remove_marked = [&](const Layout& layout, const Plan& table) {
      session_->remove(table, nullptr, {scope_.derives_from_key(name, layout)});
    };
    if (!name.schema.empty()) {
      Relation& table = store_.open(*session_, *public_relation(store_.catalog(), name));
      table.fold(*session_);
      remove_marked(table.layout(), table.layout().past());
      return;
    }
    const ModelRecord& model = store_.catalog().models.at(name.name);
    for (const std::vector<RelationRecord>* records : {&model.relations, &model.archives}) {
      for (const RelationRecord& record : *records) {
        store_.open(*session_, record).fold(*session_);
        // A model's changes are kept only for a reader that lags, and none does.
        session_->remove(Layout(record).past(), nullptr, {});
      }
    }
    for (const RelationRecord& record : model.archives) {
      const Layout archive(record);
      remove_marked(archive, archive.rows());
    }
  }

  Store store_;
  Sessions sessions_;
  std::unique_ptr<Session> session_;
  Models models_;
  ErasureScope scope_;
};

}  // namespace

std::vector<Erased> foresee_erasure(const Project& project, const Store& store, const ErasureOrder& order) {
  const std::unique_ptr<Session> session = store.engine().connect();
  std::optional<Transaction> transaction;
  const Catalog catalog = store.snapshot(&transaction, session.get());
  const ErasureScope scope(store.engine(), *session, catalog, order);
  require_room_for_replacement(project, project.warehouse.file);
  Survey survey(*session, scope);
  for (const RelationName& name : scope.relations()) survey.add(catalog, name);
  return std::move(survey).finish(project);
}

std::vector<Erased> erase_key(const Project& project, const ErasureOrder& order) {
  const Replacement replacement(project);
  std::unique_ptr<Engine> engine = replacement.open_warehouse();
  std::vector<Erased> lines = Eraser(*engine, order).erase(project);
  // Deleted rows stay in their blocks, and freed blocks in the file. A copy has neither.
  replacement.copy_from(*engine);
  engine.reset();
  replacement.install();
  return lines;
}

}  // namespace headrace
