#pragma once

#include <vector>

#include "program/program.h"

namespace shardlab {

/// By tensor, whether no op reads or writes its values, as with a framework's reduce bucket or its spare copies. Such a
/// tensor takes room on the emulated card, and none on the host.
std::vector<bool> ledger_only_tensors(const Program& program);

}  // namespace shardlab
