#include <gmock/gmock.h>

#include "app/report/text/layout.h"
#include "app/report/text/run_text.h"
#include "app/report/text/sections.h"
#include "app/report/text/text.h"
#include "tests/report/examples.h"

namespace shardlab::report {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Text, EstimateShowsEveryFigureUnderItsName) {
  EXPECT_EQ(estimate_text(example_scenario(), example_estimate()),
            R"(Fits under generic (ideal). Emulated figures:
  framework   generic is an ideal framework: a real one is slower, and needs more memory.
              --framework names one.
  step time   21.00 s, 780 tokens/s a card, MFU 25.0%
              compute 1.00 s, recompute 2.00 s, exposed communication 3.00 s,
              pipeline bubble 4.00 s, waiting for the host 5.00 s, update 6.00 s
  peak HBM    16.00 GiB reserved of 60.00 GiB on the fullest card, 15.00 GiB allocated,
              19.00 GiB in use on the device
              weights 1.00 GiB, gradients 2.00 GiB, optimizer 3.00 GiB, activations 4.00 GiB,
              buffers 5.00 GiB
  sent        card links 7.00 GiB, network 11.00 GiB (a step, by the card that sends most)
  bottleneck  The update is slow.
  training    972 days for 1.00T tokens, if nothing fails
  accuracy    the step time is likely off by 6%, and by at most 12% nine times in ten,
              the peak memory by 4%, going by 20 measured runs of megatron on other-card,
              the nearest, widened 1.5 times, with 2 of 30 fit verdicts wrong

The job: seven (7.00B parameters) on 16 x some-card, 2 nodes
  plan        16 replicas, ZeRO-3, no recompute, bf16 with fp32 gradients, under generic (ideal)
  batch       64 sequences of 4096 tokens, as 2 micro-batches of 2 on each replica
  note        dropout is off
Defaults relied on (--verbose adds 1):
  train       seq=4096
)");
  EXPECT_THAT(estimate_text(example_scenario(), example_estimate(), kDefaultTrainingTokens, Verbosity::verbose),
              testing::EndsWith("Defaults relied on:\n  plan        flash=true\n  train       seq=4096\n"));
}

TEST(Text, OutOfMemorySaysWhereWhatAndWhatToDo) {
  EXPECT_EQ(out_of_memory_text(example_out_of_memory()),
            R"(Out of emulated HBM on card 3 in step 1:
  op         mlp.up
  tensor     up
  requested   2.00 GiB
  allocated  50.00 GiB  in live tensors
  reserved   59.00 GiB  by the allocator, those included
  capacity   60.00 GiB  left by the runtime and the communicators

What fills the card:
  40.00 GiB  80%  optimizer    master
  10.00 GiB  20%  activations  32 x gate

Changes that were checked and fit, fastest first:
  step time   peak HBM  add to the command
     9.00 s  30.00 GiB  --set plan.zero=1 --set 'plan.offload=[optimizer]'
)");
}

TEST(Text, OutOfMemorySumsTheSmallHoldersAndAdmitsWhenNothingFits) {
  OutOfMemory failure = example_out_of_memory();
  failure.holders.assign(10, {"x", "buffers", 1, 5 * kGiB});
  failure.remedies.clear();
  EXPECT_THAT(out_of_memory_text(failure), testing::ContainsRegex("10.00 GiB +20% +everything else"));
  EXPECT_THAT(out_of_memory_text(failure), HasSubstr("None of the changes tried fits"));
}

TEST(Text, RunTellsMiniatureEmulatedAndHostFiguresApart) {
  Scenario scenario = example_scenario();
  scenario.precision.loss_scale.rule = ScalerRule::standard;
  const RunResult result = example_run();
  RunText text(scenario, example_estimate(), result.miniature);
  const std::string first_line = text.step_line(result.steps[0]);
  EXPECT_THAT(text.header(), HasSubstr("miniature   90.0k parameters, 2 layers"));
  EXPECT_EQ(text.column_titles() + first_line + text.step_line(result.steps[1]), R"(
  miniature, really trained                        |  full size, emulated, for a card
  step      loss  grad norm        lr  loss scale  |  step time    peak HBM link traffic
     1    5.5000        inf  3.00e-04       32768  |    20.00 s   15.00 GiB    18.00 GiB  skipped
     2    4.2500      1.500  2.00e-04       32768  |    21.00 s   16.00 GiB    18.00 GiB
)");
  const std::string summary = text.summary(result, 8, 3);
  EXPECT_THAT(summary, HasSubstr("Miniature, really trained:\n  loss        5.5000 -> 4.2500"));
  EXPECT_THAT(summary, HasSubstr("1 step skipped"));
  EXPECT_THAT(summary, HasSubstr("Full size, emulated:\n  step time   21.00 s"));
  EXPECT_THAT(summary, HasSubstr("Measured on this host: 3.00 s in 8 processes"));
}

TEST(Text, RunOfTheRealModelInBf16MentionsNoMiniatureAndNoScale) {
  const Scenario scenario = example_scenario();
  const RunText text(scenario, example_estimate(), std::nullopt);
  EXPECT_THAT(text.header() + text.column_titles() + text.summary(example_run(), 1, 0), Not(HasSubstr("iniature")));
  EXPECT_THAT(text.column_titles(), Not(HasSubstr("scale")));
}

TEST(Text, RunShowsEveryAxisAtFullSizeAndInTheMiniature) {
  const Scenario scenario = scenario_on_every_axis();
  const RunResult result = run_on_every_axis();
  const RunText text(scenario, example_estimate(), result.miniature);
  EXPECT_THAT(text.header(), HasSubstr(R"(on 512 x some-card, 64 nodes
  links       PCIe only inside a node, network oversubscribed 2.5:1, nhr forced
  experts     6 of 64 for each token
  plan        8 replicas, ZeRO-1 in groups of 16 cards, no recompute,
              offload [optimizer, activations], bf16 with fp32 gradients, under generic (ideal)
  axes        tp 8 with sp (overlapped), cp 4 (ulysses), ep 32 (skew 1.5), pp 2 x 3 chunks (1f1b),
              layers [7, 9], order [tp, pp, cp, dp]
)"));
  EXPECT_THAT(text.header(), HasSubstr("7 of 12 experts"));
  EXPECT_THAT(text.header(), HasSubstr("on 48 cards, tp 2, cp 3, ep 6, pp 4, vpp 5"));
  const std::string summary = text.summary(result, 1, 0);
  EXPECT_THAT(summary, HasSubstr("busiest expert got 1.75 x the mean, the busiest card 1.25 x"));
  EXPECT_THAT(summary,
              testing::ContainsRegex("13.00 GiB held.*104.00 GiB a node,[^w]+which is MORE than its 100.00 GiB"));
}

TEST(Text, FineTuneShowsItsSettingsItsLoadAndWhatRaggedBatchesCost) {
  const std::string text = estimate_text(fine_tuning_scenario(), fine_tuning_estimate());
  EXPECT_THAT(text, HasSubstr(R"(2 nodes
  vision      a tower of 24 layers of width 1024, 3 tiles a sample as 768 tokens
  LoRA        rank 8, alpha 12, on [q, v, down], with [head] trained in full
  frozen      vision, layers 2-5
  trainable   35.00M parameters, 0.5% of the model's
)"));
  EXPECT_THAT(text,
              HasSubstr("samples     lognormal lengths of mean 900 and deviation 400, packed, with prompts of 25%"));
  EXPECT_THAT(text, HasSubstr(R"(
  ragged      times are a typical step's, memory is the worst case of 4000 tokens a sequence
              padding is 37.5% of the tokens and 25.0% of the step,
              waiting for the longest card 12.5%
)"));
  EXPECT_THAT(text, HasSubstr(R"(
  load        whole in host memory for each rank in fp32, 7.00 s from storage, 8.00 s over PCIe
              peaks of 9.00 GiB of HBM, 200.00 GiB of host memory a node, of its 512.00 GiB
)"));
}

TEST(Text, AJobThatFillsTheHostWhileItLoadsDiesBeforeStepOne) {
  Scenario scenario = fine_tuning_scenario();
  scenario.cluster.card.host.memory_bytes = 100 * kGiB;
  Estimate estimate = fine_tuning_estimate();
  estimate.fits = false;
  estimate.out_of_memory = example_out_of_memory();
  estimate.out_of_memory->step = 0;
  EXPECT_THAT(estimate_text(scenario, estimate), testing::ContainsRegex("HBM on card 3 .*dies before step 1:"));
  estimate.out_of_memory->on_host = true;
  const std::string text = estimate_text(scenario, estimate);
  EXPECT_THAT(text, HasSubstr("Does not fit under generic (ideal): the job dies before step 1."));
  EXPECT_THAT(text, HasSubstr("if memory had no"));
  EXPECT_THAT(text, HasSubstr("which is MORE than its 100.00 GiB"));
  EXPECT_THAT(text, HasSubstr("Out of emulated host memory beside card 3"));
  EXPECT_THAT(text, HasSubstr("60.00 GiB  one rank's even share of cluster.host_memory"));
  EXPECT_THAT(text, Not(HasSubstr("by the allocator")));
}

TEST(Text, RunShowsTheTowerOfTheMiniature) {
  const Scenario scenario = fine_tuning_scenario();
  const RunText text(scenario, fine_tuning_estimate(), Miniature{.vision_layers = 2, .vision_hidden = 48});
  EXPECT_THAT(text.header(), HasSubstr("a tower of 2 layers of width 48"));
}

TEST(Text, CollectiveShowsAFailedCheck) {
  const microbench::Sweep sweep{.name = "all-reduce", .dtype = DType::bf16};
  const std::vector<microbench::CollectiveRow> rows = {{8, 4, 5e-6, 6e9, 7e9, "ring", "HCCS", 0},
                                                       {16, 8, 1e-5, 2e9, 3e9, "mesh", "latency", 9}};
  EXPECT_EQ(collective_text(example_scenario().cluster, sweep, rows), R"(all-reduce of bf16 on 16 x some-card, 2 nodes

Emulated times. The check really moved the data, on this host:
  size (B)  count  time (us)  algbw (GB/s)  busbw (GB/s)  algorithm  limited by  check
         8      4       5.00          6.00          7.00  ring       HCCS        success
        16      8      10.00          2.00          3.00  mesh       latency     failed, 9 wrong
)");
}

TEST(Text, PercentOverHasItsSign) {
  EXPECT_EQ(percent_over(5, 4), "+25.0%");
  EXPECT_EQ(percent_over(4, 4), "+0.0%");
  EXPECT_EQ(percent_over(4, 5), "-20.0%");
}

TEST(Text, ProgressBarExtrapolatesTheHostsPace) {
  EXPECT_EQ(progress_bar(0, 8, 0, 1), "[------------------------] 0/8 steps");
  EXPECT_EQ(progress_bar(2, 8, 2, 1), "[######------------------] 2/8 steps, about 3 s left on this host");
  EXPECT_THAT(progress_bar(6, 8, 1, 5), HasSubstr("about 10 s left"));  // resumed from step 5
}

}  // namespace
}  // namespace shardlab::report
