// Holds fine-tunes to PyTorch and peft in float64. tests/reference/make_fine_tuning_reference.py wrote the expected
// values.
#include "tests/execute/reference.h"

namespace shardlab::testing {
namespace {

void expect_under_each(const std::string& name, const std::vector<Settings>& plans) {
  for (const Settings& plan : plans) expect_pytorch_result("fine_tuning/" + name, plan);
}

class FineTuningReference : public ::testing::TestWithParam<const char*> {};

TEST_P(FineTuningReference, DataParallelPlansMatchPyTorch) {
  expect_under_each(GetParam(), {{"cluster.cards=1", "plan.micro_batch=16"},
                                 {"plan.zero=1", "plan.flash=false", "plan.fuse=false"},
                                 {"plan.zero=2", "plan.recompute=selective", "plan.flash=false", "plan.micro_batch=2"},
                                 {"plan.zero=3", "cluster.cards=4", "plan.recompute=full", "plan.micro_batch=2",
                                  "plan.fuse_loss=true"}});
}

TEST_P(FineTuningReference, ModelAxesMatchPyTorch) {
  expect_under_each(GetParam(),
                    {{"plan.tp=4", "plan.micro_batch=4"},
                     {"plan.tp=2", "plan.sp=true", "plan.cp=2", "plan.pp=2", "plan.zero=1", "plan.micro_batch=2"},
                     {"plan.cp=2", "plan.cp_style=ulysses", "plan.zero=3", "plan.micro_batch=2"},
                     {"plan.pp=2", "plan.schedule=zero-bubble", "plan.tp=2", "plan.sp=true", "plan.overlap_tp=true"}});
}

INSTANTIATE_TEST_SUITE_P(Cases, FineTuningReference,
                         ::testing::Values("lora_all", "lora_qv_rank_1", "lora_gpt2", "lora_also_train", "frozen_lower",
                                           "frozen_middle", "padded", "packed", "packed_window", "lora_packed"));

/// With four layers, whole stages and chunks are frozen.
TEST(FineTuningPipelines, OneLayerAStageMatchesPyTorch) {
  for (const char* name : {"lora_all", "frozen_lower", "frozen_middle", "padded", "lora_packed"}) {
    expect_under_each(name, {{"plan.pp=2", "plan.vpp=2", "plan.zero=1", "plan.recompute=full", "plan.micro_batch=2"},
                             {"plan.pp=4", "plan.micro_batch=2"}});
  }
}

TEST(FineTuningPadding, ChangesNoValue) {
  expect_under_each("padded", {{"train.batching=pad_to_seq", "plan.micro_batch=2"},
                               {"train.pad_multiple=1", "plan.micro_batch=2"},
                               {"train.pad_multiple=1", "plan.tp=2", "plan.sp=true", "plan.cp=2"}});
}

}  // namespace
}  // namespace shardlab::testing
