// A sink is a key whose value is zero. Its gradient is thus its probability times minus the mean, under the softmax, of
// the probabilities' gradients.
#include <cmath>
#include <numeric>

#include "kernels/attention.h"
#include "kernels/backend.h"
#include "kernels/checks.h"
#include "kernels/scratch.h"

namespace shardlab::kernels {
namespace {

struct SinkWorkspace {
  Scratch sinks, totals, means, probabilities;
};

SinkWorkspace& sink_workspace() {
  thread_local SinkWorkspace buffers;
  return buffers;
}

}  // namespace

void accumulate_sink_gradients(ConstMatrix dout, ConstMatrix out, ConstMatrix lse, ConstMatrix sinks, Matrix dsinks) {
  const int64_t heads = sinks.cols;
  expect_alike("accumulate_sink_gradients: dout or out", out, dout);
  expect_shape("accumulate_sink_gradients: the row of sinks", sinks, 1, heads);
  expect_shape("accumulate_sink_gradients: dsinks", dsinks, 1, heads);
  expect_fp32("accumulate_sink_gradients: lse", lse, out.rows, heads);
  ensure(heads > 0 && out.cols % heads == 0, "accumulate_sink_gradients: {} columns are not {} whole heads", out.cols,
         heads);
  if (out.rows == 0) return;
  const int64_t width = out.cols / heads;
  const float* logits = floats_of(sink_workspace().sinks.widened(sinks));
  const Matrix totals = sink_workspace().totals.widened(dsinks);
  float* means = floats_of(sink_workspace().means.matrix(out.rows, 1));
  for (int64_t head = 0; head < heads; ++head) {
    backend().dot_rows(dout.col_range(head * width, width), out.col_range(head * width, width), means);
    double total = floats_of(totals)[head];
    for (int64_t query = 0; query < out.rows; ++query) {
      total -= std::exp(static_cast<double>(logits[head]) - floats_of(lse, query)[head]) * means[query];
    }
    floats_of(totals)[head] = static_cast<float>(total);
  }
  convert(totals, dsinks);
}

void accumulate_sink_gradients(ConstMatrix dp, ConstMatrix p, Matrix dsinks) {
  const int64_t heads = dsinks.cols;
  expect_alike("accumulate_sink_gradients: dp or p", p, dp);
  expect_shape("accumulate_sink_gradients: dsinks", dsinks, 1, heads);
  ensure(heads > 0 && p.rows % heads == 0, "accumulate_sink_gradients: {} rows are not {} whole heads", p.rows, heads);
  if (p.elements() == 0) return;
  const int64_t queries = p.rows / heads;
  const Matrix totals = sink_workspace().totals.widened(dsinks);
  float* means = floats_of(sink_workspace().means.matrix(p.rows, 1));
  backend().dot_rows(dp, p, means);
  for (int64_t head = 0; head < heads; ++head) {
    double total = floats_of(totals)[head];
    for (int64_t row = head * queries; row < (head + 1) * queries; ++row) {
      const float* keys = floats_of(sink_workspace().probabilities.widened(p.row_range(row, 1)));
      total -= (1 - std::accumulate(keys, keys + p.cols, 0.0)) * means[row];
    }
    floats_of(totals)[head] = static_cast<float>(total);
  }
  convert(totals, dsinks);
}

}  // namespace shardlab::kernels
