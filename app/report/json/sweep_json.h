// A sweep as flat rows, which have the same columns in JSON and in CSV.
#pragma once

#include "app/report/text/sweep_text.h"

namespace shardlab::report {

std::string sweep_json(const SweepReport& report);
/// A list's items share a cell. Text that a spreadsheet would take for a formula gets an apostrophe before it.
std::string sweep_csv(const SweepReport& report);

}  // namespace shardlab::report
