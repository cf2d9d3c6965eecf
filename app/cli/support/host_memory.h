#pragma once

#include <malloc.h>

#include "core/units.h"

namespace shardlab::cli {

/// Each step frees and allocates the same tensors and messages. By default glibc returns them to the kernel, and
/// faulting the pages in again takes longer than sending them.
inline void recycle_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 * kMiB);  // the most that it accepts
  mallopt(M_TRIM_THRESHOLD, 512 * kMiB);
}

}  // namespace shardlab::cli
