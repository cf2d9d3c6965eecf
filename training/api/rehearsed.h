#pragma once

#include "shardlab/job.h"

namespace shardlab {

/// The job that a run trains. Where the samples' lengths are unknown and train.seq tokens do not fit, they are as long
/// as fits, with a note, unless the job is to rehearse running out of memory.
Job as_rehearsed(const Job& job);

}  // namespace shardlab
