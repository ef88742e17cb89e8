#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "engine/answer.h"
#include "pipeline/reports.h"
#include "project/project.h"

namespace headrace {

enum class Access : std::uint8_t { kRead, kWrite };

struct RunOptions {
  // Apply what was committed before the call, then return; throw if a table or model is stopped.
  bool once = false;
  std::vector<std::string> drop_history;                      // Models whose history may be deleted.
  std::function<void(const CopyProgress&)> on_copy_progress;  // Calls never overlap.
};

struct ErasureOrder {
  std::string relation;
  std::vector<std::pair<std::string, std::string>> key;  // Each column's name and value.
  bool keep_current = false;                             // The row may still exist, and then stays.
};

// A project with its warehouse open. Every method may be called from any thread, also during `run`.
class Installation {
 public:
  // Throws with Retry::kLater while another process holds the warehouse against this access. With
  // kRead, a warehouse that does not exist yet reads as empty.
  Installation(Project project, Access access);
  ~Installation();
  Installation(const Installation&) = delete;
  Installation& operator=(const Installation&) = delete;

  // Follows the sources until stopped. Requires: kWrite; at most one call.
  void run(const RunOptions& options, std::stop_token stop);

  // Returns once all that was committed before the call is visible. Throws if a table or model is
  // stopped, or if `run` ends first. Requires: `run` is called, before or soon after.
  void wait(std::stop_token stop);

  // Copies tables and builds models again, and returns once they are in place. Requires: as for `wait`.
  void resync(const std::vector<std::string>& relations, std::stop_token stop);
  // Compares the named relations, or all, at one position. Requires: as for `wait`.
  [[nodiscard]] std::vector<Comparison> verify(const std::vector<std::string>& relations,
                                               std::stop_token stop);

  // Catches up, and tells what `erase` would do. Throws if it would refuse. Requires: as for `wait`.
  [[nodiscard]] std::vector<Erased> foresee(const ErasureOrder& order, std::stop_token stop);

  // Writes the last commit to `file`, durably. Leaves no file if it throws.
  void back_up(const std::filesystem::path& file, std::stop_token stop);

  // Returns a warning for each stale relation that the query read.
  std::vector<Problem> query(const std::string& sql, CellEncoding encoding, AnswerSink& sink,
                             std::stop_token stop);

  [[nodiscard]] Status status();

  // Plans `model`, as `project` has it now, over the staged tables, or the sources' before any copy.
  [[nodiscard]] Explanation explain(const Project& project, const std::string& model);

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace headrace
