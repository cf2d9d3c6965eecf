// A monitor's /status in the layouts of `npu-smi info`, less the fields that are not modelled.
#pragma once

#include <cstdint>
#include <string>

namespace shardlab::monitor {

enum class SmiView : std::uint8_t { memory, usages, common, topo, table };

/// Throws InputError if the text is no status document.
std::string smi_text(const std::string& status, SmiView view);

}  // namespace shardlab::monitor
