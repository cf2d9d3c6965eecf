// Progressive filling (Bertsekas and Gallager, Data Networks, 6.5.2): all rates rise together, and the flows on a link
// stop rising when it is full.
#include "hardware/fair_share.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/errors.h"

namespace shardlab {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Events this close are one event, so that many equal flows take one pass and not one each.
constexpr double kTie = 1 + 1e-12;

/// Sets the rates of the flows listed in `unsaturated`, which have the links to themselves.
void fill_rates(std::vector<double> spare, const std::vector<Flow>& flows, std::vector<std::size_t> unsaturated,
                std::vector<double>& rates) {
  std::vector<int> users(spare.size());
  for (const std::size_t flow : unsaturated) {
    for (const int link : flows[flow].route) users.at(link) += flows[flow].copies;
  }
  while (!unsaturated.empty()) {
    double level = kInfinity;
    for (const std::size_t flow : unsaturated) {
      rates[flow] = kInfinity;
      for (const int link : flows[flow].route) rates[flow] = std::min(rates[flow], spare[link] / users[link]);
      level = std::min(level, rates[flow]);
    }
    ensure(level > 0 && level < kInfinity, "a flow has no link, or a link has no bandwidth");
    std::erase_if(unsaturated, [&](std::size_t flow) {
      if (rates[flow] > level * kTie) return false;
      for (const int link : flows[flow].route) {
        spare[link] -= rates[flow] * flows[flow].copies;
        users[link] -= flows[flow].copies;
      }
      return true;
    });
  }
}

}  // namespace

std::vector<double> finish_seconds(const std::vector<double>& link_bytes_per_s, std::vector<Flow> flows) {
  std::vector<double> finish_s(flows.size());
  std::vector<double> rates(flows.size());
  std::vector<std::size_t> running(flows.size());
  std::iota(running.begin(), running.end(), 0);
  while (!running.empty()) {
    fill_rates(link_bytes_per_s, flows, running, rates);
    double interval_s = kInfinity;
    for (const std::size_t flow : running) interval_s = std::min(interval_s, flows[flow].bytes / rates[flow]);
    std::erase_if(running, [&](std::size_t flow) {
      const bool ends = flows[flow].bytes / rates[flow] <= interval_s * kTie;
      finish_s[flow] += interval_s;
      flows[flow].bytes -= rates[flow] * interval_s;
      return ends;
    });
  }
  return finish_s;
}

}  // namespace shardlab
