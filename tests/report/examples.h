// Results in which no two figures are equal, so that one shown in another's place is noticed.
#pragma once

#include <limits>

#include "core/units.h"
#include "scenario/scenario.h"
#include "shardlab/results.h"

namespace shardlab::report {

inline Scenario example_scenario() {
  Scenario scenario;
  scenario.model.name = "seven";
  scenario.cluster.card.name = "some-card";
  scenario.cluster.cards = 16;
  scenario.plan.zero = 3;
  scenario.plan.micro_batch = 2;
  scenario.defaults = {{"train.seq", "4096"}, {"train.lr", "0.0003"}, {"plan.flash", "true"}};
  scenario.notes = {"dropout is off"};
  return scenario;
}

inline Estimate example_estimate() {
  return {.parameters = 7'000'000'000,
          .fits = true,
          .step_s = 21,
          .tokens_per_s_per_card = 780,
          .mfu = 0.25,
          .time = {1, 2, 3, 4, 5, 6},
          .memory = {60 * kGiB, 1 * kGiB, 2 * kGiB, 3 * kGiB, 4 * kGiB, 5 * kGiB, 6 * kGiB, 15 * kGiB, 16 * kGiB, kMiB,
                     0, 19 * kGiB},
          .sent = {7 * kGiB, 0, 11 * kGiB},
          .tokens_per_step = 250'000,
          .bottleneck = "The update is slow.",
          .likely_error = LikelyError{20, 0.06, 0.125, 30, 2, 0.04, "megatron", "other-card", 1.5}};
}

inline OutOfMemory example_out_of_memory() {
  return {.card = 3,
          .step = 1,
          .op = "mlp.up",
          .tensor = "up",
          .requested_bytes = 2 * kGiB,
          .allocated_bytes = 50 * kGiB,
          .reserved_bytes = 59 * kGiB,
          .capacity_bytes = 60 * kGiB,
          .holders = {{"master", "optimizer", 1, 40 * kGiB}, {"gate", "activations", 32, 10 * kGiB}},
          .remedies = {{{"plan.zero=1", "plan.offload=[optimizer]"}, 9, 30 * kGiB}}};
}

inline RunResult example_run() {
  return {.steps = {{1, 5.5, std::numeric_limits<double>::infinity(), 3e-4, 32768, true, 20, int64_t{15} << 30},
                    {2, 4.25, 1.5, 2e-4, 32768, false, 21, int64_t{16} << 30}},
          .events = {{1, "overflow", std::nullopt, "the scale was halved"}},
          .weights_digest = "abc123",
          .miniature = Miniature{90'000, 2, 64, 160, 4, 1, 256, 32, 16, 3, 8},
          .memory = example_estimate().memory,
          .sent = example_estimate().sent,
          .data_entropy_nats = 1.75};
}

inline Scenario scenario_on_every_axis() {
  Scenario scenario = example_scenario();
  scenario.model.experts = 64;
  scenario.model.top_k = 6;
  scenario.cluster.cards = 512;
  scenario.cluster.card.host.memory_bytes = 100 * kGiB;
  scenario.cluster.algorithm = Algorithm::nhr;
  scenario.cluster.oversubscription = 2.5;
  scenario.cluster.card_links = false;
  scenario.plan = {.zero = 1,
                   .shard_group = 16,
                   .tp = 8,
                   .sp = true,
                   .overlap_tp = true,
                   .cp = 4,
                   .cp_style = ContextStyle::ulysses,
                   .ep = 32,
                   .expert_skew = 1.5,
                   .pp = 2,
                   .vpp = 3,
                   .stage_layers = {7, 9},
                   .offload = {.optimizer = true, .activations = true},
                   .order = {Axis::tensor, Axis::pipeline, Axis::context, Axis::data}};
  return scenario;
}

inline RunResult run_on_every_axis() {
  RunResult result = example_run();
  result.miniature = Miniature{90'000, 20, 64, 160, 4, 1, 256, 32, 16, 3, 48, 2, 3, 4, 5, 6, 12, 7};
  result.memory.host = 13 * kGiB;
  result.routing = {1.75, 1.25};
  return result;
}

inline Scenario fine_tuning_scenario() {
  Scenario scenario = example_scenario();
  scenario.model.vision = VisionShape{.layers = 24, .hidden = 1024};
  scenario.cluster.card.host.memory_bytes = 512 * kGiB;
  scenario.load = {.weights = LoadMode::host, .dtype = DType::fp32};
  Train& train = scenario.train;
  train.lora = Lora{.rank = 8, .alpha = 12, .targets = {"down", "q", "v"}, .also_trains = {.head = true}};
  train.freeze = {.vision = true, .first_layer = 2, .end_layer = 6};
  train.tiles = 3;
  train.lengths = {.mean = 900, .deviation = 400};
  train.batching = Batching::pack;
  train.prompt_share = 0.25;
  return scenario;
}

inline Estimate fine_tuning_estimate() {
  Estimate estimate = example_estimate();
  estimate.likely_error.reset();
  estimate.trainable_parameters = 35'000'000;
  estimate.load = LoadPhase{9 * kGiB, 200 * kGiB, 7, 8};
  estimate.ragged = RaggedBatches{0.25, 0.125, 0.375, 4000};
  return estimate;
}

}  // namespace shardlab::report
