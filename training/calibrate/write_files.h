// Both write every file in full before they replace any, and return the paths written.
#pragma once

#include "training/calibrate/calibrate.h"

namespace shardlab::calibrate {

/// For each card and profile with a fitted figure, a file that is `from` it and states those figures. It replaces only
/// files that it wrote itself.
Names write_derived_files(const Calibration& calibration, const std::filesystem::path& directory);

/// Rewrites the figures in `directory`, which holds the cards/ and frameworks/ that this binary was built from.
Names update_presets(const Calibration& calibration, const std::filesystem::path& directory);

}  // namespace shardlab::calibrate
