#include "capture/polled/polled_source.h"

#include <algorithm>
#include <utility>

namespace headrace {
namespace {

using namespace std::chrono_literals;

constexpr auto kUnfitPause = 20ms;

class SharedSnapshot final : public Snapshot {
 public:
  SharedSnapshot(std::shared_ptr<Reading> reading, Position position)
      : reading_(std::move(reading)), position_(std::move(position)) {}

  [[nodiscard]] const Position& position() const override { return position_; }
  Archive* archive() override { return reading_->archive(); }
  Table describe(const RelationName& table) override { return reading_->describe(table); }
  Table prepare(const Table& pull) override { return reading_->prepare(pull); }
  void copy(const Table& table, const RowSink& sink, std::stop_token stop) override {
    reading_->copy(table, sink, stop);
  }

 private:
  std::shared_ptr<Reading> reading_;
  Position position_;
};

}  // namespace

void Round::move(std::size_t table, const std::string& fingerprint) {
  if (std::exchange(tables.at(table).fingerprint, fingerprint) != fingerprint)
    progress.fingerprints[table] = fingerprint;
}

void Round::stop(std::size_t table, TableFault fault) {
  tables.erase(table);
  progress.faults[table] = std::move(fault);
}

// The offset moves only once a reading has been reached in full.
class PolledSource::PolledLog final : public Log {
 public:
  PolledLog(PolledSource& source, std::vector<FollowedTable> tables, const Position& from)
      : source_(&source), round_{.delivery = Delivery(from.clock)}, offset_(from.offset) {
    for (FollowedTable& each : tables) {
      owes_reading_ = owes_reading_ || each.after != from.offset;
      round_.tables.emplace(round_.tables.size(), std::move(each.table));
    }
    const std::scoped_lock lock(source.mutex_);
    owes_reading_ = owes_reading_ || source.answered_ == 0 || source.barrier_ > offset_;
  }

  Progress read(EventSink& sink, std::chrono::milliseconds wait, std::optional<LogOffset> limit,
                std::stop_token stop) override {
    round_.delivery.direct_to(sink);
    round_.progress = {};
    if (find_reading(wait, limit, stop)) advance(limit, stop);
    round_.progress.position = {.offset = offset_, .clock = round_.delivery.clock()};
    const std::scoped_lock lock(source_->mutex_);
    round_.progress.current_at = static_cast<Micros>(std::max(source_->answered_, offset_));
    return std::move(round_.progress);
  }

  void acknowledge(LogOffset /*offset*/) override {}

 private:
  bool find_reading(std::chrono::milliseconds wait, std::optional<LogOffset> limit,
                    const std::stop_token& stop) {
    std::unique_lock lock(source_->mutex_);
    if (const auto shared = limit ? source_->shared_.find(*limit) : source_->shared_.end();
        shared != source_->shared_.end()) {
      reading_ = shared->second.lock();
    }
    if (reading_) return true;
    const auto asked = [&] { return owes_reading_ || source_->barrier_ > offset_; };
    const auto rest = source_->settings_.every -
                      std::chrono::ceil<std::chrono::milliseconds>(source_->since_answer_.elapsed());
    if (!source_->asked_.wait_for(lock, stop, std::min(wait, rest), asked) &&
        (rest > wait || stop.stop_requested()))
      return false;
    lock.unlock();
    // The first read must not report a position before a copy has been brought up to it.
    while (!(reading_ = source_->look(source_->next_offset(), false, stop))) {
      pause_for(kUnfitPause, stop);
      if (!owes_reading_) return false;
    }
    return true;
  }

  void advance(std::optional<LogOffset> limit, const std::stop_token& stop) {
    Progress& progress = round_.progress;
    progress.behind = reading_->advance(round_, reading_->position().offset == limit, stop);
    progress.alone = !progress.images.empty() || !progress.time_columns.empty();
    if (progress.behind) return;

    const std::scoped_lock lock(source_->mutex_);
    // A look that nobody waits for and that finds nothing leaves nothing to write.
    const LogOffset reached = std::exchange(reading_, nullptr)->position().offset;
    if (std::exchange(owes_reading_, false) || limit || source_->barrier_ > offset_ ||
        !progress.fingerprints.empty() || progress.alone)
      offset_ = std::max(offset_, reached);
    source_->answered_ = reached;
    source_->since_answer_ = {};
  }

  PolledSource* source_;
  Round round_;
  LogOffset offset_;
  std::shared_ptr<Reading> reading_;
  bool owes_reading_ = false;
};

PolledSource::PolledSource(SourceSettings settings, SourceOptions options)
    : settings_(std::move(settings)), options_(std::move(options)) {}

LogOffset PolledSource::next_offset() {
  const std::scoped_lock lock(mutex_);
  return last_offset_ = std::max(last_offset_ + 1, static_cast<LogOffset>(wall_clock()));
}

std::shared_ptr<Reading> PolledSource::shared_reading(const std::stop_token& stop) {
  std::shared_ptr<Reading> reading;
  while (!(reading = look(next_offset(), true, stop))) pause_for(kUnfitPause, stop);
  const std::scoped_lock lock(mutex_);
  std::erase_if(shared_, [](const auto& entry) { return entry.second.expired(); });
  shared_[reading->position().offset] = reading;
  return reading;
}

std::unique_ptr<Snapshot> PolledSource::start(std::stop_token stop) {
  const std::shared_ptr<Reading> reading = shared_reading(stop);
  if (auto* archive = dynamic_cast<ArchiveReading*>(reading.get())) {
    return std::make_unique<SharedSnapshot>(reading,
                                            Position{.offset = 1, .clock = archive->beginning() - 1});
  }
  const std::scoped_lock lock(mutex_);
  answered_ = reading->position().offset;
  since_answer_ = {};
  return std::make_unique<SharedSnapshot>(reading, reading->position());
}

std::unique_ptr<Snapshot> PolledSource::snapshot(std::stop_token stop) {
  const std::shared_ptr<Reading> reading = shared_reading(stop);
  return std::make_unique<SharedSnapshot>(reading, reading->position());
}

std::unique_ptr<Log> PolledSource::follow(std::vector<FollowedTable> tables, const Position& from) {
  {
    const std::scoped_lock lock(mutex_);
    last_offset_ = std::max(last_offset_, from.offset);  // The clock may have been set back.
    for (const FollowedTable& each : tables) {
      std::erase_if(options_.staged, [&](const Table& known) { return known.name == each.table.name; });
      options_.staged.push_back(each.table);
    }
  }
  return std::make_unique<PolledLog>(*this, std::move(tables), from);
}

LogOffset PolledSource::barrier() {
  const LogOffset offset = next_offset();
  const std::scoped_lock lock(mutex_);
  barrier_ = std::max(barrier_, offset);
  asked_.notify_all();
  return offset;
}

std::string PolledSource::offset_text(LogOffset offset) const {
  return iso_8601(static_cast<Micros>(offset));
}

std::vector<Table> PolledSource::staged_tables() const {
  const std::scoped_lock lock(mutex_);
  return options_.staged;
}

void pause_for(std::chrono::milliseconds time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  throw_if_stopped(stop);
}

}  // namespace headrace
