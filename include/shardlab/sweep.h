// A job's estimate, or its best plan, for every combination of some keys' values. docs/reference/api.md describes the
// API.
#pragma once

#include "shardlab/search.h"

namespace shardlab {

struct SweptKey {
  std::string key;
  std::vector<std::string> values;  ///< each as `--set` takes it
};

struct SweepRequest {
  std::vector<std::string> sources;  ///< as Job::load() takes them, as are the overrides
  std::vector<std::string> overrides;
  std::vector<SweptKey> keys;           ///< which win over the overrides
  std::optional<SearchOptions> search;  ///< with these, each row is of the fastest plan, or else the nearest miss
  int threads = 0;                      ///< 0 is one for each core. No result depends on it
};

struct SweepRow {
  std::vector<std::string> values;   ///< one for each key
  std::optional<Estimate> estimate;  ///< with no remedies; nothing if this combination is refused
  std::string error;                 ///< why it is
  bool fits = false;                 ///< as the estimate says, and in a search with the margin left
  std::vector<std::string> plan;     ///< what a search changed, each as `--set` takes it
  std::vector<std::string> notes;    ///< see Job::notes()
  std::vector<std::string> unmodelled;
};

/// The last key varies fastest. Throws InputError if every combination is refused, or there are over 100,000.
std::vector<SweepRow> sweep(const SweepRequest& request);

}  // namespace shardlab
