// What `collective` prints. Times are emulated; only the check moves data.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hardware/cluster.h"

namespace shardlab::report {

struct CollectiveRow {
  int64_t bytes = 0;
  int64_t elements = 0;
  double time_s = 0;
  double algorithm_bytes_per_s = 0;
  double bus_bytes_per_s = 0;
  std::string algorithm;
  std::string limiting_link;
  std::optional<int64_t> wrong_elements;  ///< over all cards, if the data was moved
};

struct CollectiveTable {
  std::string collective;
  DType dtype = DType::fp32;
  std::vector<CollectiveRow> rows;
  std::vector<std::string> notes;
};

std::string collective_text(const Cluster& cluster, const CollectiveTable& sweep);

}  // namespace shardlab::report
