#pragma once

#include "app/cli/commands/kernel_request.h"
#include "app/report/kernel_report.h"

namespace shardlab::cli {

/// Runs the real kernel on random operands, and compares a spread of its outputs with double precision.
/// Throws InputError for work that would keep the host busy for minutes.
report::HostCheck check_on_host(const KernelRequest& request);

}  // namespace shardlab::cli
