// The compiler's work, checked and printed after any pass.
#pragma once

#include "training/compile/compile.h"

namespace shardlab {

/// Verifies the draft after every pass, and then the program. Throws std::logic_error, naming the pass.
Program compile_verified(const Scenario& scenario, const Recipe& recipe);

/// In the order that they run.
std::vector<std::string> pass_names();

/// The blocks whose names hold `block`, as they are after a pass. With no such filter, a finished program's schedule
/// follows them. All is verified first.
std::string print_after(const Scenario& scenario, const Recipe& recipe, std::string_view pass, std::string_view block);

}  // namespace shardlab
