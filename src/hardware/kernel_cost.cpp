// A roofline: a kernel takes the longer of its arithmetic and its HBM traffic, each at the rate that real kernels
// reach.
#include "hardware/kernel_cost.h"

#include <algorithm>

namespace shardlab {
namespace {

double roofline_seconds(const CardSpec& card, double arithmetic_s, int64_t hbm_bytes) {
  const ComputeSpec& compute = card.compute;
  const double traffic_s = static_cast<double>(hbm_bytes) / (compute.hbm_bytes_per_s * compute.hbm_efficiency);
  return compute.launch_s + std::max(arithmetic_s, traffic_s);
}

double product(int64_t a, int64_t b, int64_t c, int64_t d) {
  return static_cast<double>(a) * static_cast<double>(b) * static_cast<double>(c) * static_cast<double>(d);
}

}  // namespace

double kernel_seconds(const CardSpec& card, const GemmWork& work) {
  const double flops = 2 * product(work.batch, work.m, work.n, work.k);
  const double flops_per_s = card.matrix_peak_flops(work.dtype) * card.compute.gemm_efficiency;
  return roofline_seconds(card, flops / flops_per_s, work.hbm_bytes);
}

double kernel_seconds(const CardSpec& card, const AttentionWork& work) {
  // Forward multiplies for the scores and the output; backward for the scores again and for four gradients.
  const double products = work.backward ? 5 : 2;
  const double flops = products * 2 * product(work.heads, work.queries, work.keys, work.head_dim) * work.visible_share;
  const double flops_per_s = card.matrix_peak_flops(work.dtype) * card.compute.attention_efficiency;
  return roofline_seconds(card, flops / flops_per_s, work.hbm_bytes);
}

double kernel_seconds(const CardSpec& card, const VectorWork& work) {
  const double flops = static_cast<double>(work.elements) * work.flops_per_element;
  return roofline_seconds(card, flops / card.compute.vector_flops, work.hbm_bytes);
}

double host_seconds(const Cluster& cluster, int64_t traffic_bytes) {
  const int sharing = std::min(cluster.cards, cluster.cards_per_node);
  return static_cast<double>(traffic_bytes) * sharing / cluster.card.host.memory_bytes_per_s;
}

}  // namespace shardlab
