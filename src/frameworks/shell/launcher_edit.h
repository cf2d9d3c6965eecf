// Changes how many cards a script starts.
#pragma once

#include "frameworks/shell/editor.h"
#include "hardware/cluster.h"

namespace shardlab::frameworks {

/// Sets the launcher's counts among the options. True if they then need a count of nodes, which they lack.
bool resize_options(OptionValues& options, const Cluster& cluster);
/// A list of fewer cards than there are processes would stop the last of them.
void widen_visible_cards(ScriptEditor& script, const Cluster& cluster);
/// A note for the user, whose launcher has these options.
std::string where_to_start(const Cluster& cluster, const OptionValues& options = {});

/// Does all three. A tool that starts its own ranks takes the counts from its environment.
std::string resize_launch(ScriptEditor& script, const Cluster& cluster, bool starts_ranks);

}  // namespace shardlab::frameworks
