// What the campaign holds one seed to. Each throws Violation, in every process alike.
#pragma once

#include "tests/campaign/legs.h"

namespace shardlab::campaign {

/// Runs the seed's job unbroken in one process, and then in legs on all of them.
void check_runs(Bench& bench, std::uint64_t seed);

/// Runs a leg of the seed's job once for each fault that each of its calls on the checkpoints can suffer.
void check_storage(Bench& bench, std::uint64_t seed);

/// Of that check. Seed 0 is the smallest job that makes every kind of call.
Settings storage_job(std::uint64_t seed);

}  // namespace shardlab::campaign
