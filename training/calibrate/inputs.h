#pragma once

#include "io/document.h"
#include "training/calibrate/measurement.h"

namespace shardlab::calibrate {

struct InputOptions {
  Names overrides;            ///< "key=value". The counts of cards describe benchmarks, and the rest every row
  std::string collective;     ///< for benchmark output that does not name its own
  bool skip_refused = false;  ///< a row that cannot be estimated is set aside with a note, and is no error
};

/// Tells each file's kind from its content. Refuses what it cannot read in full.
Measurements read_measurements(const Names& paths, const InputOptions& options);

}  // namespace shardlab::calibrate
