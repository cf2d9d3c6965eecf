// Imports an emitted text again, to see where it differs from the scenario that it should stand for.
#pragma once

#include "frameworks/formats.h"
#include "frameworks/sources.h"

namespace shardlab::emitting {

using KeySet = std::set<std::string>;

/// An edit may move the defaults of other keys, which the next pass then writes. No chain of them is this long.
inline constexpr int kMostPasses = 8;

/// The keys of the plan, the precision, the training, the loading and the profile.
KeySet job_keys();
/// Whether an estimate's figures depend on the key, and not only a run's losses.
bool decides_figures(const std::string& key);
/// The key's value as a `shardlab` remark has it; empty if it has none.
std::string remark_of(const Scenario& scenario, const std::string& key);
[[noreturn]] void refuse_mismatch(const std::string& file, const Scenario& wanted, const std::string& key);

/// For the figures of the profile that a file implies otherwise, and that only its `remarked` keys hold as they were.
void note_assumed_figures(const Scenario& scenario, const KeySet& remarked, Names& notes);
/// What of each script or job file a new file does not carry.
Names notes_on_options_left(const std::vector<import::Source>& sources);
/// What a user must know of a new file that was written for the job of these sources.
Names notes_on_new_file(const Scenario& scenario, const std::vector<import::Source>& sources, EmitFormat format);

class Reimport {
 public:
  /// A text stands for `file`, which is one of the sources or is named by one. The model and the cluster are given
  /// beside it, and so are the scenario's stated keys that match the patterns of `given`.
  Reimport(const Scenario& wanted, const Inputs& inputs, std::string file, std::string_view given);

  [[nodiscard]] KeySet differing(const std::string& text) const;

 private:
  const Scenario& wanted_;
  Names sources_;
  std::string file_;
  Names overrides_;
};

}  // namespace shardlab::emitting
