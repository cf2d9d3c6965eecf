// The chunked form of Yang, Kautz and Hatamizadeh, "Gated Delta Networks" (2024). In a chunk that starts from the state
// S, let fade[i, j] be the decay from token j to token i >= j, from_start[i] that from S to token i, and to_end[j] the
// last row of fade. With * for elementwise products and for scaling rows:
//
//   A = beta * fade * (K K^T) below the diagonal        T = (I + A)^-1
//   errors = V - from_start * (K S)                     writes = T (beta * errors)
//   out = from_start * (Q S) + (fade * (Q K^T)) writes
//   next S = from_start[last] S + (to_end * K)^T writes
//
// Every decay is a product of factors of at most one and never a quotient, so none can overflow.
#include "kernels/delta_rule.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/units.h"
#include "kernels/backend.h"
#include "kernels/checks.h"
#include "kernels/gemm.h"
#include "kernels/norm.h"
#include "kernels/scratch.h"

namespace shardlab::kernels {
namespace {

template <typename Value>
using PerChunkToken = std::array<Value, kDeltaChunk>;

struct DeltaWorkspace {
  Scratch states, state_gradient;                               // [key_dim, value_dim], for one chunk or all
  Scratch gain, q_stats, k_stats;                               // of the normalisation
  Scratch decay, beta, column;                                  // [chunk, 1]
  Scratch q, k, faded_keys, dq, dk, dk_read;                    // [chunk, key_dim]
  Scratch errors, writes, weighted, out, dwrites, derrors;      // [chunk, value_dim]
  Scratch fade, inverse, scores, overlaps, dscores, doverlaps;  // [chunk, chunk]
};

DeltaWorkspace& delta_workspace() {
  thread_local DeltaWorkspace buffers;
  return buffers;
}

/// Up to kDeltaChunk tokens of one head, in fp32.
struct DeltaChunk {
  DeltaShape shape;
  int64_t head = 0;
  int64_t first = 0;
  int64_t count = 0;
  Matrix k;
  Matrix k_stats;
  const float* beta = nullptr;
  Matrix fade;  ///< zero above the diagonal
  PerChunkToken<float> from_start{};

  [[nodiscard]] const float* to_end() const { return floats_of(fade, count - 1); }
  [[nodiscard]] float whole_decay() const { return from_start[count - 1]; }

  template <typename Byte>
  [[nodiscard]] BasicMatrix<Byte> part_of(BasicMatrix<Byte> x) const {
    const int64_t width = x.cols / shape.heads;
    return x.block(first, head * width, count, width);
  }

  [[nodiscard]] double q_length() const { return 1 / std::sqrt(static_cast<double>(shape.key_dim)); }

  /// The gain under which RMSNorm gives rows of this length.
  [[nodiscard]] Matrix gain_for(double length) const {
    const Matrix gain = delta_workspace().gain.matrix(1, shape.key_dim);
    std::fill_n(floats_of(gain), gain.cols, static_cast<float>(length / std::sqrt(static_cast<double>(gain.cols))));
    return gain;
  }

  /// Its part of x, with rows of this length.
  Matrix normalized(ConstMatrix x, double length, Matrix stats, Scratch& scratch) const {
    const Matrix y = scratch.matrix(count, shape.key_dim);
    const auto eps = static_cast<float>(kDeltaNormEps / static_cast<double>(shape.key_dim));
    normalize(NormKind::rms, eps, part_of(x), gain_for(length), {}, y, stats);
    return y;
  }

  /// fade * (x K^T)
  Matrix faded_products(ConstMatrix x, Scratch& scratch) const {
    const Matrix products = scratch.matrix(count, count);
    gemm(Layout::nt, x, k, products);
    multiply(products, fade, products);
    return products;
  }
};

Matrix with_scaled_rows(ConstMatrix x, const float* factors, Scratch& scratch) {
  const Matrix y = scratch.matrix(x.rows, x.cols);
  backend().scale_rows(x, factors, y);
  return y;
}

/// What has decayed this far is lost in any fp32 sum, and its products would be slow subnormals.
double without_faint_decay(double factor) { return factor < 0x1p-60 ? 0 : factor; }

void fill_fades(const float* log_decay, DeltaChunk& chunk) {
  fill_zero(chunk.fade);
  double from_start = 1;
  PerChunkToken<double> since{};
  for (int64_t i = 0; i < chunk.count; ++i) {
    const double step = std::exp(static_cast<double>(log_decay[i]));
    from_start = without_faint_decay(from_start * step);
    chunk.from_start[i] = static_cast<float>(from_start);
    for (int64_t j = 0; j < i; ++j) since[j] = without_faint_decay(since[j] * step);
    since[i] = 1;
    std::copy_n(since.begin(), i + 1, floats_of(chunk.fade, i));
  }
}

/// Valid until the next call.
DeltaChunk load_delta_chunk(const DeltaInputs& inputs, const DeltaShape& shape, int64_t head, int64_t first) {
  DeltaWorkspace& work = delta_workspace();
  DeltaChunk chunk = {
      .shape = shape, .head = head, .first = first, .count = std::min(kDeltaChunk, shape.tokens - first)};
  chunk.k_stats = work.k_stats.matrix(chunk.count, 2);
  chunk.k = chunk.normalized(inputs.k, 1, chunk.k_stats, work.k);
  chunk.beta = floats_of(work.beta.widened(chunk.part_of(inputs.beta)));
  chunk.fade = work.fade.matrix(chunk.count, chunk.count);
  fill_fades(floats_of(work.decay.widened(chunk.part_of(inputs.decay))), chunk);
  return chunk;
}

/// T by forward substitution, as [count, kDeltaChunk].
Matrix invert_delta_chunk(const DeltaChunk& chunk) {
  const Matrix overlaps = chunk.faded_products(chunk.k, delta_workspace().overlaps);
  const Matrix inverse = delta_workspace().inverse.matrix(chunk.count, kDeltaChunk);
  fill_zero(inverse);
  for (int64_t i = 0; i < chunk.count; ++i) {
    // Whole rows, because b is then read in place.
    gemm(Layout::nn, overlaps.block(i, 0, 1, i), inverse.row_range(0, i), inverse.row_range(i, 1),
         {.scale = -chunk.beta[i]});
    floats_of(inverse, i)[i] = 1;
  }
  return inverse;
}

/// What the tokens of a chunk add to the state, each along its key.
struct DeltaWrites {
  Matrix errors;
  Matrix writes;
};

DeltaWrites solve_delta_chunk(const DeltaChunk& chunk, ConstMatrix all_v, ConstMatrix inverse, ConstMatrix state) {
  DeltaWorkspace& work = delta_workspace();
  const DeltaWrites solved = {work.errors.widened(chunk.part_of(all_v)), work.writes.matrix(chunk.count, state.cols)};
  gemm(Layout::nn, with_scaled_rows(chunk.k, chunk.from_start.data(), work.faded_keys), state, solved.errors,
       {.scale = -1, .accumulate = true});
  gemm(Layout::nn, inverse.col_range(0, chunk.count), with_scaled_rows(solved.errors, chunk.beta, work.weighted),
       solved.writes);
  return solved;
}

/// `next` may be `state`.
void advance_delta_state(const DeltaChunk& chunk, ConstMatrix writes, ConstMatrix state, Matrix next) {
  scale(chunk.whole_decay(), state, next);
  gemm(Layout::tn, with_scaled_rows(chunk.k, chunk.to_end(), delta_workspace().faded_keys), writes, next,
       {.accumulate = true});
}

/// The gradient of a chunk's log decays. A term that is proportional to the decay over some tokens adds its value
/// times its gradient to each of them. Sums are in double, as the two ends of each span must cancel beyond it.
class LogDecayGradient {
 public:
  void add_from_start(int64_t last, double term) { ends_[last] += term; }

  void add_between(int64_t after, int64_t last, double term) {
    ends_[last] += term;
    ends_[after] -= term;
  }

  void write_to(Matrix column) const {
    PerChunkToken<float> gradient{};
    double sum = 0;
    for (int64_t token = column.rows - 1; token >= 0; --token) {
      sum += ends_[token];
      gradient[token] = static_cast<float>(sum);
    }
    convert(matrix_of(gradient.data(), column.rows, 1), column);
  }

 private:
  PerChunkToken<double> ends_{};
};

/// The backward pass of one chunk. Each step adds to the gradients of q, k, beta and the decays.
class DeltaChunkBackward {
 public:
  DeltaChunkBackward(const DeltaChunk& chunk, const DeltaInputs& inputs, ConstMatrix inverse, ConstMatrix state)
      : chunk_(chunk),
        inputs_(inputs),
        inverse_(inverse),
        state_(state),
        q_stats_(work_.q_stats.matrix(chunk.count, 2)),
        q_(chunk.normalized(inputs.q, chunk.q_length(), q_stats_, work_.q)),
        solved_(solve_delta_chunk(chunk, inputs.v, inverse, state)),
        dq_(work_.dq.matrix(chunk.count, state.rows)),
        dk_(work_.dk.matrix(chunk.count, state.rows)),
        dwrites_(work_.dwrites.matrix(chunk.count, state.cols)) {}

  /// Turns `dstate` from the gradient of the state after the chunk into that of the state before it.
  void run(ConstMatrix all_dout, Matrix dstate, const DeltaGradients& gradients) {
    through_next_state(dstate);
    through_output(work_.out.widened(chunk_.part_of(all_dout)), dstate);
    through_writes(dstate, chunk_.part_of(gradients.v));
    normalize_backward(NormKind::rms, dq_, chunk_.part_of(inputs_.q), q_stats_, chunk_.gain_for(chunk_.q_length()),
                       chunk_.part_of(gradients.q));
    normalize_backward(NormKind::rms, dk_, chunk_.part_of(inputs_.k), chunk_.k_stats, chunk_.gain_for(1),
                       chunk_.part_of(gradients.k));
    convert(matrix_of(dbeta_.data(), chunk_.count, 1), chunk_.part_of(gradients.beta));
    ddecay_.write_to(chunk_.part_of(gradients.decay));
  }

 private:
  static constexpr Epilogue kAdd = {.accumulate = true};

  /// Valid until the next call.
  const float* dots(ConstMatrix a, ConstMatrix b) {
    float* column = floats_of(work_.column.matrix(a.rows, 1));
    backend().dot_rows(a, b, column);
    return column;
  }

  /// Starts dk and dwrites.
  void through_next_state(Matrix dstate) {
    const int64_t last = chunk_.count - 1;
    gemm(Layout::nn, with_scaled_rows(chunk_.k, chunk_.to_end(), work_.faded_keys), dstate, dwrites_);
    gemm(Layout::nt, with_scaled_rows(solved_.writes, chunk_.to_end(), work_.weighted), dstate, dk_);
    const float* written = dots(chunk_.k, dk_);
    for (int64_t j = 0; j < last; ++j) ddecay_.add_between(j, last, written[j]);
    scale(chunk_.whole_decay(), dstate, dstate);
    const float* kept = dots(state_, dstate);
    for (int64_t row = 0; row < state_.rows; ++row) ddecay_.add_from_start(last, kept[row]);
  }

  /// The backward pass of sign * from_start * (x S), for x = Q or K. Overwrites dx.
  void through_reading(ConstMatrix x, float sign, ConstMatrix gradient, Matrix dx, Matrix dstate) {
    const Matrix faded = with_scaled_rows(gradient, chunk_.from_start.data(), work_.weighted);
    gemm(Layout::nt, faded, state_, dx, {.scale = sign});
    gemm(Layout::tn, x, faded, dstate, {.scale = sign, .accumulate = true});
    const float* read = dots(x, dx);
    for (int64_t i = 0; i < chunk_.count; ++i) ddecay_.add_from_start(i, read[i]);
  }

  /// The backward pass of products = fade * (x K^T). Spoils `dproducts`.
  void through_products(ConstMatrix x, ConstMatrix products, Matrix dproducts, Matrix dx) {
    for (int64_t i = 0; i < chunk_.count; ++i) {
      for (int64_t j = 0; j < i; ++j) ddecay_.add_between(j, i, floats_of(products, i)[j] * floats_of(dproducts, i)[j]);
    }
    multiply(dproducts, chunk_.fade, dproducts);
    gemm(Layout::nn, dproducts, chunk_.k, dx, kAdd);
    gemm(Layout::tn, dproducts, x, dk_, kAdd);
  }

  /// Starts dq.
  void through_output(ConstMatrix dout, Matrix dstate) {
    through_reading(q_, 1, dout, dq_, dstate);
    const Matrix scores = chunk_.faded_products(q_, work_.scores);
    gemm(Layout::tn, scores, dout, dwrites_, kAdd);
    const Matrix dscores = work_.dscores.matrix(chunk_.count, chunk_.count);
    gemm(Layout::nt, dout, solved_.writes, dscores);
    through_products(q_, scores, dscores, dq_);
  }

  /// The writes solve (I + A) writes = beta * errors. So the right side's gradient is T^T dwrites, and A's is minus
  /// that times writes^T.
  void through_writes(Matrix dstate, Matrix dv) {
    const int64_t count = chunk_.count;
    const Matrix derrors = work_.derrors.matrix(count, state_.cols);
    gemm(Layout::tn, inverse_, dwrites_, derrors);
    const Matrix overlaps = chunk_.faded_products(chunk_.k, work_.overlaps);
    const Matrix doverlaps = work_.doverlaps.matrix(count, count);
    gemm(Layout::nt, derrors, solved_.writes, doverlaps, {.scale = -1});
    for (int64_t i = 0; i < count; ++i) fill_zero(doverlaps.block(i, i, 1, count - i));

    // Both gradients are so far those of beta times their matrix.
    backend().dot_rows(derrors, solved_.errors, dbeta_.data());
    const float* through_overlaps = dots(doverlaps, overlaps);
    for (int64_t i = 0; i < count; ++i) dbeta_[i] += through_overlaps[i];
    backend().scale_rows(derrors, chunk_.beta, derrors);
    backend().scale_rows(doverlaps, chunk_.beta, doverlaps);

    convert(derrors, dv);
    through_products(chunk_.k, overlaps, doverlaps, dk_);
    const Matrix dk_read = work_.dk_read.matrix(count, state_.rows);
    through_reading(chunk_.k, -1, derrors, dk_read, dstate);
    add(dk_, dk_read, dk_);
  }

  DeltaWorkspace& work_ = delta_workspace();
  const DeltaChunk& chunk_;
  const DeltaInputs& inputs_;
  ConstMatrix inverse_;
  ConstMatrix state_;
  Matrix q_stats_;
  Matrix q_;
  DeltaWrites solved_;
  Matrix dq_;
  Matrix dk_;
  Matrix dwrites_;
  PerChunkToken<float> dbeta_{};
  LogDecayGradient ddecay_;
};

}  // namespace

DeltaShape delta_shape(const DeltaInputs& inputs, ConstMatrix out) {
  const int64_t tokens = inputs.beta.rows;
  const int64_t heads = inputs.beta.cols;
  expect_alike("delta rule: beta or the decay", inputs.beta, inputs.decay);
  expect_shape("delta rule: q", inputs.q, tokens, inputs.q.cols);
  expect_alike("delta rule: k", inputs.q, inputs.k);
  expect_shape("delta rule: v", inputs.v, tokens, inputs.v.cols);
  expect_alike("delta rule: the output", inputs.v, out);
  ensure(
      heads > 0 && inputs.k.cols > 0 && inputs.v.cols > 0 && inputs.k.cols % heads == 0 && inputs.v.cols % heads == 0,
      "delta rule: the {} columns of k and the {} of v must each be {} whole heads", inputs.k.cols, inputs.v.cols,
      heads);
  return {tokens, heads, inputs.k.cols / heads, inputs.v.cols / heads};
}

void delta_rule(const DeltaInputs& inputs, Matrix out, Matrix inverse) {
  const DeltaShape shape = delta_shape(inputs, out);
  expect_shape("delta rule: the inverse", inverse, shape.tokens, shape.heads * kDeltaChunk);
  DeltaWorkspace& work = delta_workspace();
  const Matrix state = work.states.matrix(shape.key_dim, shape.value_dim);
  for (int64_t head = 0; head < shape.heads; ++head) {
    fill_zero(state);
    for (int64_t first = 0; first < shape.tokens; first += kDeltaChunk) {
      const DeltaChunk chunk = load_delta_chunk(inputs, shape, head, first);
      const Matrix wide_inverse = invert_delta_chunk(chunk);
      convert(wide_inverse, chunk.part_of(inverse));
      const Matrix writes = solve_delta_chunk(chunk, inputs.v, wide_inverse, state).writes;

      const Matrix q = chunk.normalized(inputs.q, chunk.q_length(), work.q_stats.matrix(chunk.count, 2), work.q);
      const Matrix sum = work.out.matrix(chunk.count, shape.value_dim);
      gemm(Layout::nn, q, state, sum);
      backend().scale_rows(sum, chunk.from_start.data(), sum);
      gemm(Layout::nn, chunk.faded_products(q, work.scores), writes, sum, {.accumulate = true});
      convert(sum, chunk.part_of(out));
      advance_delta_state(chunk, writes, state, state);
    }
  }
}

void delta_rule_backward(const DeltaInputs& inputs, ConstMatrix inverse, ConstMatrix dout,
                         const DeltaGradients& gradients) {
  const DeltaShape shape = delta_shape(inputs, dout);
  expect_shape("delta rule: the inverse", inverse, shape.tokens, shape.heads * kDeltaChunk);
  expect_alike("delta rule: the gradient of q or k", inputs.q, gradients.q, gradients.k);
  expect_alike("delta rule: the gradient of v", inputs.v, gradients.v);
  expect_alike("delta rule: the gradient of beta or the decay", inputs.beta, gradients.beta, gradients.decay);
  if (shape.tokens == 0) return;
  DeltaWorkspace& work = delta_workspace();
  const int64_t chunks = ceil_div(shape.tokens, kDeltaChunk);
  const Matrix states = work.states.matrix(chunks * shape.key_dim, shape.value_dim);
  const Matrix dstate = work.state_gradient.matrix(shape.key_dim, shape.value_dim);
  const auto state_before = [&](int64_t index) { return states.row_range(index * shape.key_dim, shape.key_dim); };
  const auto inverse_of = [&](const DeltaChunk& chunk) {
    return work.inverse.widened(chunk.part_of(inverse).col_range(0, chunk.count));
  };
  for (int64_t head = 0; head < shape.heads; ++head) {
    fill_zero(state_before(0));
    for (int64_t index = 0; index + 1 < chunks; ++index) {
      const DeltaChunk chunk = load_delta_chunk(inputs, shape, head, index * kDeltaChunk);
      const Matrix writes = solve_delta_chunk(chunk, inputs.v, inverse_of(chunk), state_before(index)).writes;
      advance_delta_state(chunk, writes, state_before(index), state_before(index + 1));
    }
    fill_zero(dstate);
    for (int64_t index = chunks - 1; index >= 0; --index) {
      const DeltaChunk chunk = load_delta_chunk(inputs, shape, head, index * kDeltaChunk);
      DeltaChunkBackward(chunk, inputs, inverse_of(chunk), state_before(index)).run(dout, dstate, gradients);
    }
  }
}

}  // namespace shardlab::kernels
