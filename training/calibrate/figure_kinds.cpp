#include <fmt/core.h>

#include "training/calibrate/figures.h"

namespace shardlab::calibrate {
namespace {

template <double FrameworkTime::*Member>
double* profile(Machine& machine) {
  return &(machine.framework.time.*Member);
}

template <double ComputeSpec::*Member>
double* compute(Machine& machine) {
  return &(machine.cluster.card.compute.*Member);
}

template <std::size_t Index>
double* link_rate(Machine& machine) {
  std::vector<CardLinkSpec>& links = machine.cluster.card.card_links;
  return Index < links.size() ? &links[Index].bytes_per_s : nullptr;
}

template <double HostSpec::*Member>
double* host(Machine& machine) {
  return &(machine.cluster.card.host.*Member);
}

/// These count only under a framework that has their cause.
double* eager_op(Machine& machine) {
  return machine.framework.time.model_code == ModelCode::direct ? nullptr : host<&HostSpec::eager_op_s>(machine);
}
double* network_spread(Machine& machine) {
  return machine.framework.time.waits_for_slowest ? &machine.cluster.card.network.spread : nullptr;
}

double* startup(Machine& machine) { return &machine.cluster.card.collectives.startup_s; }
double* network_efficiency(Machine& machine) { return &machine.cluster.card.network.efficiency; }

}  // namespace

std::span<const FigureKind> figure_kinds() {
  using enum Owner;
  using enum MeasurementKind;
  using enum Unit;
  using T = FrameworkTime;
  using C = ComputeSpec;
  // clang-format off
  static const std::vector<FigureKind> kinds = {
    // name, owner, key, field, fitted to, unit, lower, upper, neutral, prior width, the range's source
    {"gemm_efficiency", card, "compute.gemm_efficiency", compute<&C::gemm_efficiency>, {gemm}, ratio, 0.4, 1, 1, 0.2,
     "no kernel beats the matrix units' peak; every large product in tests/measured/gemm.csv is over the floor"},
    {"sustained_clock", card, "compute.sustained_clock", compute<&C::sustained_clock>, {run}, ratio, 0.6, 1, 1, 0.1,
     "a power cap only lowers the clock; the floor is assumed"},
    {"attention_efficiency", card, "compute.attention_efficiency", compute<&C::attention_efficiency>, {run}, ratio, 0.25, 1, 1, 0.2,
     "no kernel beats its units' peak; the first FlashAttention reached 25% to 40% (Dao, 2023)"},
    {"attention_overlap", card, "compute.attention_overlap", compute<&C::attention_overlap>, {run}, share, 0, 1, 0, 0.3,
     "from none of the softmax hidden to all of it"},
    {"misaligned_share", card, "compute.misaligned_share", compute<&C::misaligned_share>, {run}, ratio, 0.01, 1, 1, 0.4,
     "from a fifth of the vector units' peak, which is assumed, to no loss"},
    {"eager_op", card, "host.eager_op", eager_op, {run}, duration, 5e-6, 200e-6, 0, 0.5,
     "scripts/trace_host.py takes 13 to 28 us on an x86 core; assumed: from a bare launch to seven times the most"},
    {"host_read", card, "host.read", host<&HostSpec::read_s>, {run}, duration, 5e-6, 2e-3, 0, 0.7,
     "assumed: from one trip over PCIe, to a kernel on the AI CPU and a stream's synchronisation"},
    {"rank_update_rate", card, "host.rank_update_rate", host<&HostSpec::rank_bytes_per_s>, {run}, bytes_per_s, 5e9, 300e9, 0, 0.5,
     "assumed: from one core's rate to memory, to a whole socket's"},
    {"link_rate", link, "card_links.0.rate", link_rate<0>, {collective}, bytes_per_s, 1e9, 1e12, 0, 0.4,
     "from one lane of PCIe 3.0 to just over NVLink 5's 900 GB/s"},
    {"outer_link_rate", link, "card_links.1.rate", link_rate<1>, {collective}, bytes_per_s, 1e9, 1e12, 0, 0.4,
     "as link_rate"},
    {"startup", link, "collectives.startup", startup, {collective}, seconds, 0, 1e-3, 0, 20e-6,
     "assumed: no collective takes a millisecond to start"},
    {"network_efficiency", link, "network.efficiency", network_efficiency, {collective, run}, ratio, 0.2, 1, 1, 0.2,
     "no transfer beats the line rate; the floor is assumed"},
    {"network_spread", link, "network.spread", network_spread, {run}, share, 0, 0.5, 0, 0.1,
     "assumed: with more, some nodes would hardly send at all"},
    {"gemm_speed", framework, "time.gemm_speed", profile<&T::gemm_speed>, {run}, ratio, 0.6, 1.2, 1, 0.2,
     "all call the vendor's library, whose benchmark is about 0.8 of the peak; the floor is assumed"},
    {"attention_speed", framework, "time.attention_speed", profile<&T::attention_speed>, {run}, ratio, 0.3, 1.5, 1, 0.3,
     "FlashAttention-2 reaches two thirds of the peak, and each generation doubles the last at most (Dao, 2023)"},
    {"vector_speed", framework, "time.vector_speed", profile<&T::vector_speed>, {run}, ratio, 0.2, 1.25, 1, 0.4,
     "the card's figure is 0.8 of the memory's peak; an unfused rotation moves 5 times the bytes (scripts/trace_host.py)"},
    {"update_speed", framework, "time.update_speed", profile<&T::update_speed>, {run}, ratio, 0.1, 1.25, 1, 0.5,
     "as vector_speed; an unfused AdamW is about ten kernels"},
    {"routing_speed", framework, "time.routing_speed", profile<&T::routing_speed>, {run}, ratio, 0.05, 1.25, 1, 0.5,
     "as vector_speed; assumed: a sort or a scatter may use a twentieth of each line that it reads"},
    {"collective_speed", framework, "time.collective_speed", profile<&T::collective_speed>, {run}, ratio, 0.3, 1.35, 1, 0.15,
     "a link's nominal rate is at least 1.37 times its benchmark's; the floor is assumed"},
    {"unfused_share", framework, "time.unfused_share", profile<&T::unfused_share>, {run}, share, 0, 1, 1, 0.3,
     "from all of eager code's extra passes fused away or cached, to none"},
    {"launch_scale", framework, "time.launch_scale", profile<&T::launch_scale>, {run}, ratio, 0.25, 4, 1, 0.4,
     "assumed: the calls are counted, to within a factor of four"},
    {"module_hook_ops", framework, "time.module_hook_ops", profile<&T::module_hook_ops>, {run}, ratio, 1, 60, 0, 0.5,
     "scripts/trace_host.py counts 7 for DeepSpeed with no card; assumed: streams and events add up to eight times that"},
    {"gradient_hook_ops", framework, "time.gradient_hook_ops", profile<&T::gradient_hook_ops>, {run}, ratio, 1, 35, 0, 0.5,
     "as module_hook_ops, from a count of 4"},
    {"overlap_slowdown", framework, "time.overlap_slowdown", profile<&T::overlap_slowdown>, {run}, share, 0, 1, 0, 0.2,
     "from an overlap that is free to one that gains nothing"},
    {"micro_batch_host_s", framework, "time.micro_batch_host_s", profile<&T::micro_batch_host_s>, {run}, seconds, 0, 0.1, 0, 5e-3,
     "assumed: fetching a batch, and building its masks"},
    {"image_host_s", framework, "time.image_host_s", profile<&T::image_host_s>, {run}, seconds, 0, 0.5, 0, 50e-3,
     "assumed: decoding and resizing, and positions and windows that the host works out"},
    {"step_host_s", framework, "time.step_host_s", profile<&T::step_host_s>, {run}, seconds, 0, 1, 0, 30e-3,
     "assumed: logging, timers and the schedule"},
  };
  // clang-format on
  return kinds;
}

std::string FigureKind::format(double value) const {
  if (unit == Unit::bytes_per_s) return fmt::format("{:.4g} GB/s", value / 1e9);
  if (unit == Unit::ratio || unit == Unit::share) return fmt::format("{:.3g}", value);
  return value > 0 && value < 1e-3 ? fmt::format("{:.3g} us", value * 1e6) : fmt::format("{:.4g} ms", value * 1e3);
}

double FigureKind::parse(const Value& value) const {
  if (unit == Unit::bytes_per_s) return value.bytes_per_s();
  return unit == Unit::ratio || unit == Unit::share ? value.number(0, 1e6) : value.seconds();
}

}  // namespace shardlab::calibrate
