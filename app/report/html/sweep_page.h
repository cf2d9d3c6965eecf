#pragma once

#include "app/report/text/sweep_text.h"

namespace shardlab::report {

std::string sweep_page(const SweepReport& report);

}  // namespace shardlab::report
