// Imports an emitted text again, to see where it differs from the scenario that it should stand for.
#pragma once

#include <functional>

#include "frameworks/formats.h"
#include "frameworks/remarks.h"

namespace shardlab::frameworks {

/// The keys that an emitted file answers for. Whether the samples' lengths are known is a matter of the data.
inline constexpr KeyPatterns kJobKeys = "plan.* precision.* train.* load.* profile.* !train.lengths_unknown";

/// What the user's options say of the data and the profile, which their file never held.
inline constexpr KeyPatterns kGivenBesideJob =
    "plan.framework plan.software_year load.storage train.lengths* train.pad_multiple train.prompt_share "
    "train.dpo_prompt train.tiles "
    "profile.* !profile.memory.update_elements !profile.memory.reuse_elements";

/// Whether an estimate's figures depend on the key, or it belongs to the objective or to Muon. The rest, such as the
/// learning rate, change only a run's losses.
bool defines_job(KeyName key);

class Reimport {
 public:
  using Texts = std::map<std::string, std::string>;  ///< by the file that each stands for

  /// A text stands for `file`, which is one of the sources or is named by one. The model and the cluster are given
  /// beside it, and so are the scenario's stated keys among `given`.
  Reimport(const Scenario& wanted, const Inputs& inputs, std::string file, KeyPatterns given);

  [[nodiscard]] KeySet differing(const std::string& text) const { return differing(Texts{{file_, text}}); }
  [[nodiscard]] KeySet differing(const Texts& texts) const;
  /// Whether the files as they are start another count of cards.
  [[nodiscard]] bool resizes() const;
  /// Has `write` edit the file for the keys that differ, again and again, since one edit moves the defaults of other
  /// keys. Gives those that still differ.
  KeySet settle(const DocumentEdit& file, const std::function<void(const KeySet&)>& write) const;

 private:
  const Scenario& wanted_;
  Names sources_;
  std::string file_;
  Names overrides_;
};

}  // namespace shardlab::frameworks
