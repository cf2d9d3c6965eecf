#include "hardware/tile_model.h"

#include <algorithm>
#include <functional>

namespace shardlab {

BufferBytes buffer_capacities(const CoreSpec& cores) {
  return {cores.l1_bytes, cores.l0_input_bytes, cores.l0_input_bytes, cores.l0_output_bytes, cores.vector_buffer_bytes};
}

Unit KernelCost::limit() const { return static_cast<Unit>(std::ranges::max_element(busy_s) - busy_s.begin()); }

bool KernelCost::fits(const CoreSpec& cores) const {
  return std::ranges::equal(buffer_bytes, buffer_capacities(cores), std::less_equal{});
}

}  // namespace shardlab
