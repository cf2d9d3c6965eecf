// The memory of the machine that hosts the emulation, not that of an emulated node.
#pragma once

#include <filesystem>

#include "collectives/processes.h"
#include "training/resilience/compiled.h"

namespace shardlab {

/// What this many of the job's cards take in one process, at most.
int64_t host_bytes_needed(const Compiled& trained, int cards, bool stops_at_budget, bool resumes);

/// The least of what the kernel can give without swapping, and what the control group has left.
int64_t host_bytes_available(const std::filesystem::path& root = "/");

/// Refuses a job that would exhaust a host, or a process's limit. Every process calls it together.
void check_host_memory(const Compiled& trained, bool is_miniature, bool resumes, Processes& processes);

}  // namespace shardlab
