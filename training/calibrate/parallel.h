#pragma once

#include <cstddef>
#include <functional>

namespace shardlab::calibrate {

/// Calls work(0) to work(count - 1) on all usable cores. If any throw, it throws what the first of them did.
void for_each_index(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace shardlab::calibrate
