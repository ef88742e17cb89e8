#include "pipeline/restore.h"

#include <algorithm>
#include <format>

#include "base/log.h"
#include "pipeline/preflight.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;

constexpr const char* kNameABackup = "name a file that `headrace backup` wrote";

[[noreturn]] void refuse(const fs::path& backup, std::string cause, std::string fix = kNameABackup) {
  throw Error(
      {.what = "cannot restore " + backup.string(), .cause = std::move(cause), .fix = std::move(fix)});
}

Catalog checked_catalog(Engine& engine, const fs::path& backup) {
  const std::unique_ptr<Session> session = engine.connect();
  Catalog catalog;
  try {
    catalog = read_catalog(*session, false);
  } catch (const Error& error) {
    refuse(backup, error.problem().cause, error.problem().fix);
  } catch (const std::exception&) {
    refuse(backup, "its catalog is damaged");
  }
  if (catalog.sources.empty()) refuse(backup, "it is a DuckDB file, but no Headrace warehouse");
  const std::vector<std::string> tables = session->tables();
  for (const RelationRecord& record : all_relations(catalog)) {
    for (const std::string& table : Layout(record).tables()) {
      if (!std::ranges::contains(tables, table)) refuse(backup, "it lacks the table _headrace." + table);
    }
  }
  return catalog;
}

}  // namespace

Restoration::Restoration(const Project& project, const fs::path& backup)
    : project_(&project), replacement_(project) {
  std::error_code absent;
  if (!fs::is_regular_file(backup, absent)) refuse(backup, "there is no such file");
  if (fs::equivalent(backup, project.warehouse.file, absent)) refuse(backup, "it is the warehouse itself");
  std::unique_ptr<Engine> engine;
  try {
    engine = replacement_.open_other(backup);
  } catch (const Error& error) {
    refuse(backup, error.problem().cause);
  }
  catalog_ = checked_catalog(*engine, backup);
  require_room_for_replacement(project, backup);
  try {
    replacement_.copy_from(*engine);
  } catch (const Error& error) {
    refuse(backup, error.problem().cause,
           "if the backup is damaged, use another; if the warehouse's disk is full, free some space");
  }
}

std::vector<Problem> Restoration::obstacles() const {
  std::vector<Problem> problems;
  guard_what_is_stored(*project_, catalog_, {}, problems);
  return problems;
}

// Opening it shows that nobody else has, and closing it moves its log into it.
Catalog Restoration::close_old_warehouse() const {
  if (!fs::exists(project_->warehouse.file)) return {};
  try {
    const std::unique_ptr<Engine> engine = replacement_.open_warehouse();
    return read_catalog(*engine->connect(), false);
  } catch (const WriteFailure&) {
    throw;
  } catch (const std::exception& error) {
    const auto* known = dynamic_cast<const Error*>(&error);
    if (known != nullptr && known->problem().retry == Retry::kLater) throw;
    log::warning("the old warehouse cannot be read, and is kept as it is: {}",
                 known != nullptr ? known->problem().cause : error.what());
    return {};
  }
}

fs::path Restoration::install() const {
  const Catalog old = close_old_warehouse();
  for (const auto& [name, source] : old.sources) {
    if (source.identity.empty() ||
        identity_for(*project_, old, name) == identity_for(*project_, catalog_, name))
      continue;
    throw Error(
        {.what = "cannot restore that backup yet",
         .cause = std::format("it follows source {} through another slot, so the warehouse's own would "
                              "keep its log without end",
                              name),
         .fix = std::format("run `headrace detach {}` first", name)});
  }
  fs::path kept = replacement_.keep_old();
  replacement_.install();
  return kept;
}

}  // namespace headrace
