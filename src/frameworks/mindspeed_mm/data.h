// What both of MindSpeed-MM's trainers share: the description of the data, and lists of modules.
#pragma once

#include "frameworks/option_job.h"

namespace shardlab::frameworks {

inline constexpr std::string_view kCutoffOption = "data.dataset_param.basic_parameters.cutoff_len";

/// Refuses the models that MindSpeed-MM has and we lack, before their many settings are taken for unfamiliar ones.
void require_known_model(OptionJob& job);

/// The samples' length, their packing and their images.
void read_mm_data(OptionJob& job);

/// Recomputes the language model's layers and the tower's, as far as the option lists them.
void claim_recomputed_modules(OptionJob& job, const Spellings& modules, bool is_on);
/// Whether the module's path is inside the vision tower.
bool is_of_tower(const std::string& module);

}  // namespace shardlab::frameworks
