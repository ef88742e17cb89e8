#include "capture/files/source.h"

#include <algorithm>
#include <list>
#include <mutex>

#include "base/log.h"
#include "capture/files/drop_table.h"

namespace headrace::files {
namespace {

// The desk, for one user at a time.
class Office {
 public:
  Office(const SourceSettings& source, SourceOptions options)
      : source_(&source), options_(std::move(options)) {}

  [[nodiscard]] const SourceSettings& source() const { return *source_; }
  [[nodiscard]] std::mutex& door() { return door_; }
  // Requires: the door is held for as long as the result lives.
  [[nodiscard]] DropTable table(Table table, const Folder& folder, Micros now) {
    if (!desk_) desk_.emplace(*source_, options_);
    std::vector<Drop> drops = drops_of(table.name, folder);
    return {*desk_, *source_, std::move(table), std::move(drops), now};
  }
  // Working out its columns takes reading every drop, so it is done once. Requires: the door is held.
  [[nodiscard]] Table new_table(const RelationName& name, const Folder& folder) {
    const std::vector<Drop> drops = drops_of(name, folder);
    const auto known = new_tables_.find(name);
    if (known == new_tables_.end() || known->second.first != drops)
      new_tables_[name] = {drops, table({.name = name}, folder, wall_clock()).adapt()};
    return new_tables_.at(name).second;
  }

 private:
  static std::vector<Drop> drops_of(const RelationName& table, const Folder& folder) {
    return folder.contains(table.name) ? folder.at(table.name) : std::vector<Drop>{};
  }

  const SourceSettings* source_;
  SourceOptions options_;
  std::mutex door_;
  std::optional<Desk> desk_;
  std::map<RelationName, std::pair<std::vector<Drop>, Table>> new_tables_;
};

class FolderReading final : public ArchiveReading {
 public:
  FolderReading(Office& office, LogOffset offset, const std::stop_token& stop)
      : ArchiveReading(offset),
        office_(&office),
        folder_(list_drops(office.source(), true, stop)),
        now_(wall_clock()) {}

  Table adapt(const RelationName& name, const Table* staged) override {
    const std::scoped_lock lock(office_->door());
    return staged != nullptr ? open(*staged).adapt() : office_->new_table(name, folder_);
  }

  bool has_all(const Table& table) override {
    const std::scoped_lock lock(office_->door());
    return open(table).has_all();
  }

  void replay(const Table& table, EventSink& sink, const std::stop_token& /*stop*/) override {
    const std::scoped_lock lock(office_->door());
    Delivery delivery(0);
    delivery.direct_to(sink);
    open(table).replay(delivery);
  }

  Micros beginning() override {
    const std::scoped_lock lock(office_->door());
    const SourceSettings& source = office_->source();
    Micros first = now_;
    for (const auto& [name, drops] : folder_) {
      if (drops.empty() || !is_chosen(source, {.table = name})) continue;
      try {
        const Table blank = office_->new_table(staged_name(source, {.table = name}), folder_);
        first = std::min(first, open(blank).next_time().value_or(first));
      } catch (const TableError& error) {
        log::debug("{}", error.what());  // It is reported when its turn comes.
      }
    }
    return first;
  }

  // Takes the tables' earliest drops together, or all timed rows before those. A drop that is refused holds
  // back only its own table, and fails the read once the others have caught up.
  bool advance(Round& round, bool /*thorough*/, const std::stop_token& stop) override {
    const std::scoped_lock lock(office_->door());
    struct Waiting {
      std::size_t number;
      DropTable table;
      Micros time = 0;
    };
    std::list<Waiting> waiting;
    for (const auto& [number, table] : std::map(round.tables)) {
      attempt(round, number, [&] {
        DropTable opened = open(table);
        if (const auto time = opened.next_time()) waiting.emplace_back(number, std::move(opened), *time);
      });
    }
    if (!round.progress.faults.empty()) return true;
    if (waiting.empty() && refused_.empty()) return false;
    if (waiting.empty()) {
      // Whoever has just mended a drop must not be told its old fault.
      const Folder before = std::exchange(folder_, list_drops(office_->source(), true, stop));
      if (folder_ == before) throw Error(refused_.begin()->second);
      refused_.clear();
      now_ = wall_clock();
      return true;
    }

    const Micros first = std::ranges::min_element(waiting, {}, &Waiting::time)->time;
    Micros through = now_;
    for (const Waiting& each : waiting) {
      if (!each.table.is_timed()) through = std::min(through, std::max(each.time - 1, first));
    }
    std::erase_if(waiting,
                  [&](const Waiting& each) { return each.time > (each.table.is_timed() ? through : first); });
    // All are checked before any is delivered, so that drops with one time are one transaction.
    std::optional<Micros> last;
    for (Waiting& each : waiting) {
      throw_if_stopped(stop);
      if (!attempt(round, each.number, [&] { last = std::max(last, each.table.prepare(through)); }))
        return true;
    }
    if (last) round.delivery.tick(first);
    for (Waiting& each : waiting) each.table.apply(round, each.number);
    if (last && *last > round.delivery.clock()) round.delivery.tick(*last);
    return true;
  }

 private:
  DropTable open(Table table) { return office_->table(std::move(table), folder_, now_); }

  template <class Work>
  bool attempt(Round& round, std::size_t number, Work work) {
    if (refused_.contains(number)) return false;
    try {
      work();
      return true;
    } catch (const RowError& error) {
      round.stop(number, error.fault());
    } catch (const TableError& error) {
      refused_.emplace(number, error.problem());
    }
    return false;
  }

  Office* office_;
  Folder folder_;
  Micros now_;
  std::map<std::size_t, Problem> refused_;
};

class FolderSource final : public PolledSource {
 public:
  FolderSource(const SourceSettings& source, const SourceOptions& given)
      : PolledSource(source, given), office_(settings(), given) {}

  Inspection inspect() override {
    const Folder folder = list_drops(settings(), true, {});
    const std::scoped_lock lock(office_.door());
    Inspection found;
    std::vector<SourceName> all;
    for (const Table& table : staged_tables()) {
      if (!is_chosen(settings(), {.table = table.name.name})) continue;
      all.push_back({.table = table.name.name});
      found.tables.push_back(table);  // A folder that has been emptied says nothing about its table.
    }
    for (const auto& [table, drops] : folder) {
      const SourceName name{.table = table};
      if (std::ranges::contains(all, name)) continue;
      all.push_back(name);
      if (!is_chosen(settings(), name)) continue;
      try {
        found.tables.push_back(office_.new_table(staged_name(settings(), name), folder));
      } catch (const TableError& error) {
        if (!drops.empty()) found.refused[staged_name(settings(), name)] = error.problem();
        if (drops.empty()) leave_out(settings(), name, error.problem(), found);
      }
    }
    check_names(settings(), all, std::nullopt, found);
    return found;
  }

 protected:
  std::shared_ptr<Reading> look(LogOffset offset, bool /*shared*/, const std::stop_token& stop) override {
    return std::make_shared<FolderReading>(office_, offset, stop);
  }

 private:
  Office office_;
};

}  // namespace

std::unique_ptr<Source> open(const SourceSettings& settings, const SourceOptions& options) {
  return std::make_unique<FolderSource>(settings, options);
}

}  // namespace headrace::files
