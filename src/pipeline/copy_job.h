#pragma once

#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <variant>
#include <vector>

#include "capture/source.h"
#include "pipeline/bell.h"
#include "pipeline/reports.h"
#include "store/copy_writer.h"
#include "store/store.h"

namespace headrace {

struct CopyOrder {
  std::optional<Inspection> inspection;  // A recent one, if there is one.
  bool restart_log = false;              // Then every table is copied.
  std::map<RelationName, TableRecord> known;
  std::vector<Table> pulls;
  std::size_t workers = 1;
  std::function<void(const CopyProgress&)> on_progress;
};

// Finds which of a source's tables are wanted, publishes them, and copies those that have no good copy,
// on a thread of its own. It changes no record, but reports what it has done.
class CopyJob {
 public:
  struct Surveyed {
    std::vector<RelationName> wanted;
    std::map<RelationName, Problem> refused;
  };
  struct Restarted {
    Position position;
  };
  struct Copied {
    TableCopy copy;
  };
  struct Failed {
    RelationName table;
    Problem problem;
  };
  struct Done {
    std::exception_ptr failure;
  };
  using News = std::variant<Surveyed, Restarted, Copied, Failed, Done>;

  CopyJob(Source& source, Store& store, Bell& bell, CopyOrder order);

  // In order; Done is last.
  [[nodiscard]] std::vector<News> take();
  // Ends the job early. Its news can still be taken.
  void stop() { thread_ = {}; }

 private:
  void run(Source& source, Store& store, const CopyOrder& order, const std::stop_token& stop);
  void copy(Snapshot& snapshot, CopyWriter& writer, const RelationName& name, const CopyOrder& order,
            const std::stop_token& stop);
  void post(News news);

  Bell* bell_;
  std::mutex progress_mutex_;
  std::mutex mutex_;
  std::vector<News> news_;
  std::jthread thread_;
};

}  // namespace headrace
