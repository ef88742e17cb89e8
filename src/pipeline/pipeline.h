#pragma once

#include <deque>
#include <stop_token>

#include "pipeline/installation.h"
#include "pipeline/requests.h"
#include "pipeline/source_runner.h"

namespace headrace {

// What the pipeline shares with the commands that run beside it.
struct Plant {
  Plant(Project opened, Access access);

  Project project;
  std::unique_ptr<Engine> engine;
  Store store;
  Sessions sessions;
  Models models;
  std::deque<SourceLink> sources;
  Bell bell;
  Requests requests{bell};

  // Throws if a relation is stopped or an edit could not be used.
  void require_healthy() const;
};

// What names the project's objects on a source, if its warehouse has this catalog.
[[nodiscard]] std::string identity_for(const Project& project, const Catalog& catalog,
                                       const std::string& source);

// The body of `run`: one thread that owns the catalog and takes the sources' epochs in turn.
void run_pipeline(Plant& plant, const RunOptions& options, const std::stop_token& stop);

}  // namespace headrace
