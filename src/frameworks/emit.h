// A scenario as launch arguments or a config. Importing the text, with the same model and cluster, gives the same
// estimate.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenario/scenario.h"

namespace shardlab {

enum class EmitFormat { megatron, mindspeed, deepspeed, llamafactory, scenario, job };

/// By the name of the enumerator. Throws InputError for any other.
EmitFormat emit_format(const std::string& name);
/// What the name means for the job of these files: `job` becomes the format that they have, and a framework's name
/// becomes `job` where they are another kind of its files.
EmitFormat emit_format(const std::string& name, const Scenario& scenario);
/// Whether a search may change the key in that format.
bool can_write(EmitFormat format, const Scenario& scenario, const std::string& key);
/// False for a size of the layout, such as plan.tp, that the job's own tool has no setting for.
bool has_setting_for(const Scenario& scenario, KeyName key);

/// The profile of the framework that reads the format, which is neither `scenario` nor `job`.
std::string profile_of(EmitFormat format);

/// Why the format cannot express the scenario, if it cannot. It is cheap enough to ask of each plan in a search.
std::optional<std::string> emit_fault(const Scenario& scenario, EmitFormat format);

struct EditedFile {
  std::string file;
  std::string text;
  std::string original_text;
};

struct Emitted {
  std::string text;
  std::string original_file;       ///< the user's file that `text` is an edit of; empty for a new one
  std::string original_text;       ///< of that file, so that the difference can be shown
  std::vector<std::string> notes;  ///< what the user must know or do before launching it
  std::vector<EditedFile> others;  ///< files that the job names, and that must change with it
};

/// Throws InputError with the fault, if there is one. `sources` and `overrides` are what the scenario was loaded from:
/// a file of that format among them is edited, and keeps all but the plan's options.
Emitted emit(const Scenario& scenario, EmitFormat format, const std::vector<std::string>& sources = {},
             const std::vector<std::string>& overrides = {});

}  // namespace shardlab
