// `--seq 4096,8192` and the like, for the commands that sweep.
#pragma once

#include "app/cli/support/command.h"
#include "app/report/text/sweep_text.h"

namespace shardlab::cli {

inline constexpr const char* kSweepHelp =
    "\nSeveral values, as in --seq 4096,8192, sweep: each combination is a row of a table.";
inline const Option kCsvOption = {"csv", "", "print a sweep, or the one job, as CSV"};

/// Nothing unless some setting lists several values, or --csv is given.
std::optional<SweepRequest> sweep_of(const Arguments& arguments);

/// Runs the sweep, and prints it as text, CSV or JSON. Throws InputError for any of the options in `for_one_job`.
report::SweepReport print_sweep(const Arguments& arguments, const SweepRequest& request, const Names& for_one_job,
                                int64_t tokens = report::kDefaultTrainingTokens);

}  // namespace shardlab::cli
