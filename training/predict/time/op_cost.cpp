#include "training/predict/time/op_cost.h"

#include <algorithm>
#include <limits>

#include "core/errors.h"
#include "core/statistics.h"
#include "core/units.h"
#include "hardware/tile_model.h"
#include "kernels/delta_rule.h"

namespace shardlab {
namespace {

/// A tensor that is changed in place is both read and written. Each piece of an op reads all the weights.
int64_t traffic_bytes_of(const Program& program, const Op& op, const Bindings& bindings) {
  int64_t sum = 0;
  for (const auto* list : {&op.inputs, &op.updates, &op.updates, &op.outputs}) {
    for (const TensorId id : *list) {
      if (id == kNoTensor) continue;
      const Tensor& tensor = program.tensors[id];
      const int64_t bytes = tensor.bytes(bindings) / (tensor.per_micro_batch ? op.piece.count : 1);
      const bool is_partly_read = program.decodes && op.counts != kNoTensor && tensor.owner == Owner::weights;
      sum += is_partly_read ? std::llround(static_cast<double>(bytes) * program.active_experts /
                                           static_cast<double>(program.local_experts))
                            : bytes;
    }
  }
  return sum;
}

/// Turns a compute op into the work that the card's cost model knows.
class KernelTimer {
 public:
  KernelTimer(const Program& program, const CardSpec& card, const Op& op, const Bindings& bindings)
      : program_(program), card_(card), op_(op), bindings_(bindings) {}

  [[nodiscard]] double seconds() const {
    switch (class_of(op_.kind)) {
      case OpClass::linear: return linear();
      case OpClass::chunked_head: return chunked_head();
      case OpClass::head_product: return head_product();
      case OpClass::attention: return attention();
      case OpClass::delta_rule: return delta_rule();
      case OpClass::newton_schulz: return newton_schulz();
      case OpClass::cached_attention: return cached_attention();
      case OpClass::lookup: return vector(op_.outputs.empty() ? op_.inputs[0] : op_.outputs[0]);
      case OpClass::vector:
      case OpClass::fill: return vector(first_operand());
      case OpClass::bookkeeping:
      case OpClass::host_read:
      case OpClass::collective:
      case OpClass::message: break;
    }
    fail("{} runs no kernel", name_of(op_.kind));
  }

  /// The calls that the host makes for it.
  [[nodiscard]] double calls() const {
    constexpr int kCallsOfChunk = 12;
    constexpr int kCallsOfIteration = 5;
    if (op_.kind == OpKind::muon) return kCallsOfIteration * bucket().muon_steps * own_matrices();
    return op_.eager.calls * static_cast<double>(op_.kind == OpKind::chunked_loss ? kCallsOfChunk * chunks() : 1);
  }

  [[nodiscard]] int64_t traffic_bytes() const {
    // One scale for a whole tensor takes a pass of its own, unless it is delayed.
    if (op_.kind == OpKind::to_fp8 && tensor(op_.outputs[0]).fp8.value_or(Fp8Layout{}).scaling == Fp8Scaling::tensor)
      return 2 * bytes(op_.inputs[0]) + bytes(op_.outputs[0]);
    if (op_.kind == OpKind::attend_cached) {
      // A cache is read whole, and gains one row.
      int64_t sum = traffic_bytes_of(program_, op_, bindings_);
      for (const TensorId cache : op_.updates) sum -= bytes(cache);
      return sum;
    }
    if (class_of(op_.kind) == OpClass::fill) return bytes(op_.updates[0]);
    if (class_of(op_.kind) != OpClass::lookup) return traffic_bytes_of(program_, op_, bindings_);
    // A lookup touches only as many of the table's rows as it has tokens.
    if (!op_.outputs.empty()) return (op_.kind == OpKind::add_positions ? 3 : 2) * bytes(op_.outputs[0]);
    return bytes(op_.inputs[0]) + 2 * elements(op_.inputs[0]) * element_bytes(tensor(op_.updates[0]).dtype);
  }

 private:
  [[nodiscard]] const Tensor& tensor(TensorId id) const { return program_.tensors[id]; }
  [[nodiscard]] int64_t rows(TensorId id) const { return tensor(id).rows.value(bindings_); }
  [[nodiscard]] int64_t cols(TensorId id) const { return tensor(id).cols.value(bindings_); }
  [[nodiscard]] int64_t elements(TensorId id) const { return tensor(id).elements(bindings_); }
  [[nodiscard]] int64_t bytes(TensorId id) const { return tensor(id).bytes(bindings_); }

  [[nodiscard]] TensorId first_operand() const {
    if (!op_.inputs.empty()) return op_.inputs[0];
    return op_.outputs.empty() ? op_.updates[0] : op_.outputs[0];
  }

  [[nodiscard]] int64_t sum_of_rows(const TensorIds& ids, std::size_t first, std::size_t step) const {
    int64_t sum = 0;
    for (std::size_t i = first; i < ids.size(); i += step) sum += rows(ids[i]);
    return sum / matrices();
  }

  /// For a linear op: how many matrices each weight stacks, how many get tokens, and the tokens that each takes.
  [[nodiscard]] int64_t matrices() const { return op_.counts == kNoTensor ? 1 : program_.local_experts; }
  [[nodiscard]] int64_t active() const {
    return reads_some_experts() ? std::llround(program_.active_experts) : matrices();
  }
  [[nodiscard]] bool reads_some_experts() const { return program_.decodes && op_.counts != kNoTensor; }
  [[nodiscard]] int64_t tokens() const { return ceil_div(rows(op_.inputs[0]), active() * op_.piece.count); }

  [[nodiscard]] double gemm(int64_t m, int64_t n, int64_t k, int64_t batch = 1) const {
    const int64_t launches = op_.eager.loops ? batch : 1;
    GemmWork work{m, n, k, batch / launches, tensor(op_.inputs[0]).dtype, traffic_bytes() / launches};
    // The mean count of experts is no whole number, so the nearest one is timed and scaled.
    const double scale = reads_some_experts() ? program_.active_experts / static_cast<double>(active()) : 1;
    work.hbm_bytes = std::llround(static_cast<double>(work.hbm_bytes) / scale);
    if (const Tensor& weight = tensor(op_.inputs[1]); weight.is_packed_weight()) {
      work.weight_share = static_cast<double>(weight.packed_bytes) /
                          static_cast<double>(weight.elements({}) * element_bytes(work.dtype));
    }
    using Layout = decltype(work.layout);
    if (has_flag(op_.kind, kGemmNn)) work.layout = Layout::input_gradient;
    if (has_flag(op_.kind, kGemmTn)) work.layout = Layout::weight_gradient;
    return scale * static_cast<double>(launches) * kernel_seconds(card_, work);
  }

  [[nodiscard]] int64_t chunks() const { return ceil_div(rows(op_.inputs[0]), rows(op_.outputs[1])); }

  /// The GEMMs' speed is applied to the whole, so the passes over the logits are given in its terms.
  [[nodiscard]] double chunked_head() const {
    constexpr int64_t kBytesOfLogit = 28;  // two casts, and two passes each for the log-softmax and its gradient
    const int64_t tokens = ceil_div(rows(op_.inputs[0]), chunks());
    const int64_t vocab = rows(op_.inputs[1]);
    const int64_t hidden = cols(op_.inputs[1]);
    const auto product = [&](int64_t m, int64_t n, int64_t k, GemmLayout layout) {
      return kernel_seconds(card_, GemmWork{m, n, k, 1, tensor(op_.inputs[0]).dtype, 0, layout});
    };
    double gemms_s = product(tokens, vocab, hidden, GemmLayout::forward) +
                     product(tokens, hidden, vocab, GemmLayout::input_gradient);
    int64_t vector_bytes = kBytesOfLogit * tokens * vocab;
    if (op_.updates[1] != kNoTensor) {
      gemms_s += product(vocab, hidden, tokens, GemmLayout::weight_gradient);
      vector_bytes += 3 * bytes(op_.inputs[1]);  // each chunk's gradient is added to the sum
    }
    const double vector_s = kernel_seconds(card_, VectorWork{.elements = tokens * vocab, .hbm_bytes = vector_bytes});
    const FrameworkTime& speeds = program_.framework;
    return static_cast<double>(chunks()) * (gemms_s + vector_s * speeds.gemm_speed / speeds.vector_speed);
  }

  [[nodiscard]] double linear() const {
    const TensorIds& in = op_.inputs;
    if (has_flag(op_.kind, kGemmNn)) return gemm(tokens(), cols(op_.outputs[0]), sum_of_rows(in, 1, 2), matrices());
    if (has_flag(op_.kind, kGemmTn)) return gemm(sum_of_rows(op_.updates, 0, 1), cols(in[0]), tokens(), matrices());
    return gemm(tokens(), sum_of_rows(in, 1, 2), cols(in[0]), active());
  }

  [[nodiscard]] double head_product() const {
    const int64_t head_dim = op_.get<attr::Attention>().head_dim;
    const bool reads_scores = has_flag(op_.kind, kGemmNn | kGemmTn);
    const TensorId scores = reads_scores ? op_.inputs[0] : op_.outputs[0];
    const int64_t keys = cols(scores);
    return gemm(keys, reads_scores ? head_dim : keys, reads_scores ? keys : head_dim, rows(scores) / keys);
  }

  /// Past a window's length, every query sees the same number of keys. Every step round a ring has the same share.
  [[nodiscard]] double visible_share(const attr::Attention& mask) const {
    if (mask.patch_group > 0 || mask.is_dense) return 1;
    const auto whole_seq = static_cast<double>(bindings_.seq);
    const double reach = mask.window == 0 ? 1 : std::min(1.0, static_cast<double>(mask.window) / whole_seq);
    const double of_one_sample = reach - reach * reach / 2;
    return std::min(of_one_sample * std::max(1.0, bindings_.attention_share), bindings_.attention_share / 2);
  }

  [[nodiscard]] double attention() const {
    const TensorId q = op_.inputs[0];
    const auto& mask = op_.get<attr::Attention>();
    const int64_t seq = mask.patch_group > 0 ? mask.patch_group : rows(q) / program_.samples_per_micro_batch;
    return kernel_seconds(card_, AttentionWork{.heads = rows(q) / seq * cols(q) / mask.head_dim,
                                               .queries = seq,
                                               .keys = seq * rows(op_.inputs[1]) / rows(q),
                                               .head_dim = (mask.head_dim + mask.value_width()) / 2,
                                               .visible_share = visible_share(mask),
                                               .backward = op_.kind == OpKind::attention_backward,
                                               .dtype = tensor(q).dtype,
                                               .hbm_bytes = traffic_bytes()});
  }

  /// As flash-linear-attention's kernels: a chunk's triangular inverse, the keys and values that it transforms, the
  /// scan of the states, and the outputs. Each passes its results through HBM. The backward pass repeats the middle
  /// two, and then has two products for each of the four.
  [[nodiscard]] double delta_rule() const {
    constexpr int64_t kChunk = kernels::kDeltaChunk;
    const int64_t heads = cols(op_.inputs[4]);
    const int64_t key = cols(op_.inputs[1]) / heads;
    const int64_t value = cols(op_.inputs[2]) / heads;
    const int64_t state = key * value / kChunk;
    const int64_t batch = ceil_div(rows(op_.inputs[0]), kChunk) * heads;
    const DType dtype = tensor(op_.inputs[0]).dtype;
    const auto kernel = [&](int64_t n, int64_t k, int64_t values_of_token) {
      return kernel_seconds(
          card_, GemmWork{kChunk, n, k, batch, dtype, batch * kChunk * values_of_token * element_bytes(dtype)});
    };
    const double middle_s =
        kernel(key + value, kChunk, kChunk + 2 * (key + value)) + kernel(value, 2 * key, 2 * (key + value) + state);
    const double forward_s = kernel(kChunk, key + kChunk, key + kChunk) + middle_s +
                             kernel(value, key + kChunk + kChunk * key / value, 2 * (key + value) + state);
    return op_.kind == OpKind::delta_rule ? forward_s : middle_s + 2 * forward_s;
  }

  /// As flash decoding, which cuts the keys so as to keep every core busy. HBM or the matrix units then set the time.
  [[nodiscard]] double cached_attention() const {
    const ComputeSpec& compute = card_.compute;
    const double flops_per_s =
        card_.matrix_peak_flops(tensor(op_.inputs[0]).dtype) * compute.sustained_clock * compute.attention_efficiency;
    return compute.launch_s +
           std::max(static_cast<double>(traffic_bytes()) / (compute.hbm_bytes_per_s * compute.hbm_efficiency),
                    decoding_flops(program_, op_) / flops_per_s);
  }

  [[nodiscard]] const Bucket& bucket() const { return program_.buckets[op_.get<attr::State>().bucket]; }

  /// Of a parameter's matrices, a card's share. Frameworks deal them out whole over the ranks that spread the update.
  [[nodiscard]] double own_matrices(const Parameter& parameter) const {
    return static_cast<double>(parameter.experts > 0 ? program_.local_experts : 1) /
           program_.mesh.size(bucket().spread_over);
  }
  [[nodiscard]] double own_matrices() const {
    double sum = 0;
    for (const int index : bucket().parameters) sum += own_matrices(program_.parameters[index]);
    return sum;
  }

  [[nodiscard]] double newton_schulz() const {
    const auto product = [&](int64_t m, int64_t n, int64_t k) {
      return kernel_seconds(card_, GemmWork{m, n, k, 1, tensor(op_.inputs[0]).dtype});
    };
    double seconds = vector(op_.updates[0]);
    for (const int index : bucket().parameters) {
      const Parameter& matrix = program_.parameters[index];
      const auto [side, length] = std::minmax(matrix.rows, matrix.cols);
      seconds += own_matrices(matrix) * bucket().muon_steps *
                 (product(side, side, length) + product(side, side, side) + product(side, length, side));
    }
    return seconds;
  }

  [[nodiscard]] double vector(TensorId main) const {
    const VectorWork work{.elements = elements(main), .hbm_bytes = traffic_bytes()};
    const Tuning& tuning = op_.tuning;
    if (tuning.on_ai_cpu)
      return card_.compute.launch_s + static_cast<double>(work.hbm_bytes) / card_.compute.ai_cpu_bytes_per_s;
    const KernelOptions options{card_.compute.sustained_clock, tuning.double_buffer};
    if (tuning.tile_bytes == 0) return best_cost(card_, work, options).seconds;
    return tiled_cost(card_, work, tile_of_bytes(work, tuning.tile_bytes), options).seconds;
  }

  const Program& program_;
  const CardSpec& card_;
  const Op& op_;
  const Bindings& bindings_;
};

/// The timeline times a message itself, when the send is reached.
bool is_free(OpKind kind) {
  return class_of(kind) == OpClass::bookkeeping || class_of(kind) == OpClass::host_read ||
         class_of(kind) == OpClass::message;
}

double speed_of(const FrameworkTime& framework, const Op& op) {
  if (op.kind == OpKind::muon) return framework.gemm_speed;
  if (op.phase == Phase::update) return framework.update_speed;
  if (is_product(op.kind) || op.kind == OpKind::chunked_loss) return framework.gemm_speed;
  if (op.eager.scatters) return framework.routing_speed;
  return is_attention(op.kind) || class_of(op.kind) == OpClass::delta_rule ? framework.attention_speed
                                                                           : framework.vector_speed;
}

/// Each of eager code's calls is a launch on the card too, and together they move more bytes than one kernel would.
double eager_seconds(const Op& op, double fused_s, double launch_s, double traffic) {
  if (is_product(op.kind) || is_attention(op.kind)) return fused_s;
  return (fused_s - launch_s) * traffic + launch_s * op.eager.calls;
}

}  // namespace

double decoding_flops(const Program& program, const Op& op) {
  const auto rows = [&](TensorId id) { return static_cast<double>(program.tensors[id].rows.value(program.typical)); };
  const auto cols = [&](TensorId id) { return static_cast<double>(program.tensors[id].cols.value(program.typical)); };
  if (op.kind == OpKind::attend_cached) return 2 * rows(op.updates[0]) * (cols(op.inputs[0]) + cols(op.outputs[0]));
  if (op.kind == OpKind::project_heads) return 2 * rows(op.inputs[0]) * rows(op.inputs[1]) * cols(op.inputs[1]);
  double flops = 0;
  for (std::size_t i = 0; op.kind == OpKind::linear && i < op.inputs.size() / 2; ++i)
    flops += 2 * rows(op.inputs[0]) * cols(op.inputs[0]) * cols(op.outputs[i]);
  return flops;
}

OpCosts::OpCosts(const Program& program, const Links& links, const Bindings& bindings)
    : program_(program), links_(links), bindings_(bindings), blocks_(program.blocks.size()) {
  const Cluster& cluster = links.topology().cluster();
  card_slowdown_ = slowest_of(cluster.cards, cluster.card.compute.spread);
  network_slowdown_ =
      slowest_of(static_cast<double>(ceil_div(cluster.cards, cluster.cards_per_node)), cluster.card.network.spread);
}

double OpCosts::slowest_of(double count, double spread) const {
  return program_.framework.waits_for_slowest ? 1 + spread * expected_largest_normal(count) : 1;
}

/// DeepEP sends a token once to each node that has any of its experts. A card there hands it on, once to each such
/// card.
TransferCost OpCosts::with_merged_rows(TransferCost cost, int top_k) const {
  const std::vector<int> peers = program_.mesh.members(Group::expert, 0);
  const auto is_near = [&](int peer) {
    return peer == 0 || links_.topology().link_class(0, peer) != LinkClass::network;
  };
  const auto ranks = static_cast<double>(peers.size());
  const double nodes = ranks / static_cast<double>(std::ranges::count_if(peers, is_near));
  const double experts = ranks * static_cast<double>(program_.local_experts);
  // Of so many places, those that a token goes to, for each of its rows.
  const auto visited = [&](double places) {
    double missed = 1;
    for (int taken = 0; taken < top_k; ++taken) missed *= std::max(0.0, 1 - experts / places / (experts - taken));
    return places * (1 - missed) / top_k;
  };
  cost.seconds -= std::ranges::max(cost.busy_s);
  for (std::size_t link = 0; link < cost.busy_s.size(); ++link) {
    cost.busy_s[link] *= static_cast<LinkClass>(link) == LinkClass::network ? visited(nodes) : nodes * visited(ranks);
  }
  cost.seconds += std::ranges::max(cost.busy_s);
  return cost;
}

TransferCost OpCosts::as_run(TransferCost cost, double speed) const {
  double& network_s = cost.busy_s[static_cast<int>(LinkClass::network)];
  cost.seconds += network_s * (network_slowdown_ - 1);
  network_s *= network_slowdown_;
  cost.seconds /= speed;
  for (double& busy_s : cost.busy_s) busy_s /= speed;
  return cost;
}

double OpCosts::launch_seconds(const Op& op) const {
  const CardSpec& card = links_.topology().cluster().card;
  const FrameworkTime& framework = program_.framework;
  const double calls = KernelTimer(program_, card, op, bindings_).calls() +
                       op.eager.module_hooks * framework.module_hook_ops +
                       op.eager.gradient_hooks * framework.gradient_hook_ops;
  if (framework.model_code == ModelCode::direct) return calls * framework.launch_scale * card.host_launch_s;
  const double reads = class_of(op.kind) == OpClass::host_read ? 1 : op.eager.reads;
  return framework.launch_scale * (calls * card.host.eager_op_s + reads * card.host.read_s);
}

const std::vector<OpCost>& OpCosts::of_block(int block) {
  std::vector<OpCost>& costs = blocks_[block];
  if (costs.empty()) {
    costs.reserve(program_.blocks[block].ops.size());
    for (const Op& op : program_.blocks[block].ops) costs.push_back(cost_of(op));
  }
  return costs;
}

double OpCosts::send_seconds(const Op& send, int stage) {
  const auto [known, is_new] = sends_.try_emplace({stage, peer_stage(send, stage)});
  if (is_new) known->second = time_send(program_, links_.topology(), send, stage, bindings_);
  const int first = program_.mesh.moved(0, Axis::pipeline, stage);
  const bool leaves_node =
      links_.topology().link_class(first, peer_card(program_.mesh, send, first)) == LinkClass::network;
  return known->second * (leaves_node ? network_slowdown_ : 1) / program_.framework.collective_speed;
}

OpCost OpCosts::cost_of(const Op& op) {
  if (is_free(op.kind)) return {};
  const Cluster& cluster = links_.topology().cluster();
  const CardSpec& card = cluster.card;
  const FrameworkTime& framework = program_.framework;
  const double launch_s = launch_seconds(op);
  if (op.stream == Stream::to_host || op.stream == Stream::to_card) {
    const int64_t bytes = program_.tensors[op.inputs[0]].bytes(bindings_);
    return {host_copy_cost(links_.topology(), bytes, op.stream == Stream::to_host), launch_s};
  }
  const auto host_s = [&] { return host_seconds(cluster, traffic_bytes_of(program_, op, bindings_)); };
  if (op.stream == Stream::host) return {{host_s()}};
  if (!op.outputs.empty() && program_.tensors[op.outputs[0]].on_host) return {{}, host_s()};
  if (!is_collective(op.kind)) {
    const KernelTimer kernel(program_, card, op, bindings_);
    const double extra = op.eager.traffic - 1;
    const double traffic = 1 + (extra > 0 ? extra * framework.unfused_share : extra);
    const double seconds = eager_seconds(op, kernel.seconds(), card.compute.launch_s, traffic);
    return {{seconds * card_slowdown_ / speed_of(framework, op)},
            launch_s,
            std::llround(static_cast<double>(kernel.traffic_bytes()) * traffic)};
  }
  const Collective call = collective_of(program_, op, bindings_);
  const auto [known, is_new] = collectives_.try_emplace({op.group, call.kind, call.elements, call.dtype});
  if (is_new) known->second = links_.communicator(op.group).cost(call);
  // DeepEP brings its own kernels, whatever the framework.
  TransferCost cost = op.tuning.merged_rows > 0 ? as_run(with_merged_rows(known->second, op.tuning.merged_rows), 1)
                                                : as_run(known->second, framework.collective_speed);
  if (op.tuning.half_duplex) cost.seconds *= 2;
  return {cost, launch_s, 0, card_links_of(op.group)};
}

CardLinks OpCosts::card_links_of(Group group) {
  const auto [known, is_new] = card_links_.try_emplace(group);
  if (!is_new) return known->second;
  const Topology& topology = links_.topology();
  for (const int peer : program_.mesh.members(group, 0)) {
    if (peer == 0 || topology.card_link(0, peer) == nullptr) continue;
    const int port = *topology.path(0, peer).route.begin();
    known->second |= CardLinks{1} << (port % std::numeric_limits<CardLinks>::digits);
  }
  return known->second;
}

}  // namespace shardlab
