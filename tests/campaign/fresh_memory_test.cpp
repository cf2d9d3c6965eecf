#include "tests/campaign/fresh_memory.h"

#include <gtest/gtest.h>

#include "tests/support/runs.h"

namespace shardlab::testing {
namespace {

TEST(FreshMemory, OfAFrameworksCopiesThatWaitOnTheHostIsNoOverflow) {
  for (const std::string framework : {"fsdp2", "transformers", "deepspeed", "mindspeed"}) {
    for (const char* recompute : {"plan.recompute=none", "plan.recompute=full"}) {
      const Scenario job =
          tiny_job({"cluster.card=ascend-910a", "cluster.cards=2", "precision.dtype=fp16", "precision.loss_scale=64",
                    "plan.framework=" + framework, "plan.zero=0", "plan.offload=[activations]", recompute});
      campaign::fill_fresh_memory_with(0);
      const std::string digest = run(job).weights_digest;
      campaign::fill_fresh_memory_with(campaign::kNanBytes);
      EXPECT_EQ(run(job).weights_digest, digest) << framework << " " << recompute;
    }
  }
}

}  // namespace
}  // namespace shardlab::testing
