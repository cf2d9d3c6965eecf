#pragma once

#include "training/calibrate/calibrate.h"

namespace shardlab::report {

/// `files` are those that the figures were saved in. `with_rows` adds each row's figures.
std::string calibration_text(const calibrate::Calibration& calibration, const Names& files, bool with_rows);
std::string calibration_json(const calibrate::Calibration& calibration, const Names& files, bool with_rows);

}  // namespace shardlab::report
