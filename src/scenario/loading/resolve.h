// Makes a scenario of merged settings: adds the model and the profile, applies the key table, and checks the rules.
#pragma once

#include "scenario/loading/merge.h"

namespace shardlab {

enum class Purpose {
  job,
  search,    ///< the plan's keys need not yet suit each other, the cards or the batch
  printing,  ///< there need be no model, and then no rule between keys is checked
};

Scenario resolve(MergedFiles merged, Purpose purpose);

/// Only the cards and their links, for which no model is needed.
Cluster resolve_cluster(MergedFiles merged);

}  // namespace shardlab
