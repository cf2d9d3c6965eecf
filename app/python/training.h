#pragma once

#include "app/python/call.h"

namespace shardlab::python {

/// Trains, over all the ranks if mpirun started this process. `on_step` takes a step's JSON. Whatever Python raises
/// meanwhile stops the run as a signal stops the command's, with a checkpoint, and is then thrown.
Answer run_job(const Inputs& inputs, bool resume, nb::handle on_step, nb::handle on_progress);

/// Ends MPI, if a run started it. Python calls it as it exits.
void end_processes();

}  // namespace shardlab::python
