// Max-min fair sharing: no flow can go faster without slowing one that is no faster than itself.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

namespace shardlab {

/// The links that a flow crosses, by number.
class Route {
 public:
  void add(int link) { links_.at(size_++) = link; }

  [[nodiscard]] const int* begin() const { return links_.data(); }
  [[nodiscard]] const int* end() const { return links_.data() + size_; }
  bool operator==(const Route& other) const { return std::ranges::equal(*this, other); }

 private:
  std::array<int, 4> links_{};
  std::size_t size_ = 0;
};

struct Flow {
  Route route;
  double bytes = 0;
  int copies = 1;  ///< this many flows alike, of `bytes` each
  bool operator==(const Flow&) const = default;
};

/// When each flow ends, if all start together and the links are shared anew whenever one does.
std::vector<double> finish_seconds(const std::vector<double>& link_bytes_per_s, std::vector<Flow> flows);

}  // namespace shardlab
