#include "training/calibrate/calibrate.h"

#include <gmock/gmock.h>

#include "tests/scenario/support.h"

namespace shardlab::calibrate {
namespace {

namespace fs = std::filesystem;

Calibration fit_of_two_cards() {
  Calibration calibration;
  const FigureKind& kind = figure_kinds().front();
  for (const char* card : {"a100-80g", "h100-80g"}) {
    std::vector<Measurement>& rows = calibration.measurements.rows;
    const auto row = static_cast<int>(rows.size());
    rows.emplace_back().card_source = card;
    calibration.figures.push_back(
        {.kind = &kind, .source = card, .key = kind.key, .rows = {row}, .after = 0.5, .determined = true});
  }
  return calibration;
}

TEST(WriteFiles, LeavesNoFileOfAFitIfOneCannotBeWritten) {
  const test::ScratchFolder folder;
  const fs::path obstacle = folder.path() / "h100-80g.yaml.partial";
  fs::create_directory(obstacle);
  EXPECT_THAT(test::refusal_of([&] { write_derived_files(fit_of_two_cards(), folder.path()); }),
              test::HasSubstr("cannot be written"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), fs::directory_iterator()), 1);

  fs::remove(obstacle);
  EXPECT_EQ(write_derived_files(fit_of_two_cards(), folder.path()).size(), 2);
  EXPECT_THAT(test::contents_of(folder.path() / "a100-80g.yaml"), test::HasSubstr("gemm_efficiency: 0.5"));
}

}  // namespace
}  // namespace shardlab::calibrate
