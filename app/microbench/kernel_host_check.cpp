#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>

#include "app/microbench/kernel_bench.h"
#include "core/errors.h"
#include "core/lists.h"
#include "core/random.h"
#include "kernels/attention.h"
#include "kernels/gemm.h"

namespace shardlab::microbench {
namespace {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

constexpr int64_t kVectorsChecked = 32;

double real(int64_t value) { return static_cast<double>(value); }

void require_small_enough(double flops, double elements) {
  constexpr double kMostFlops = 300e9;
  constexpr double kMostElements = 1 << 27;
  if (flops <= kMostFlops && elements <= kMostElements) return;
  refuse(
      "--host takes at most {:.0f} GFLOP on {:.0f} million values, and this is {:.4g} GFLOP on {:.4g} million; make "
      "it smaller",
      kMostFlops / 1e9, kMostElements / 1e6, flops / 1e9, elements / 1e6);
}

class HostMatrix {
 public:
  HostMatrix(DType dtype, int64_t rows, int64_t cols)
      : dtype_(dtype), rows_(rows), cols_(cols), bytes_(rows * cols * element_bytes(dtype)) {}

  /// Uniform random values with this standard deviation.
  HostMatrix(DType dtype, int64_t rows, int64_t cols, std::string_view name, double deviation = 1)
      : HostMatrix(dtype, rows, cols) {
    const RandomStream random(0, name);
    Floats values(cols);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t col = 0; col < cols; ++col) {
        values[col] = static_cast<float>((random.uniform(row * cols + col) - 0.5) * std::sqrt(12.0) * deviation);
      }
      kernels::convert(kernels::matrix_of(values.data(), 1, cols), view().row_range(row, 1));
    }
  }

  kernels::Matrix view() { return {bytes_.data(), dtype_, rows_, cols_}; }
  Floats row(int64_t index) { return as_floats(view().row_range(index, 1)); }
  Floats col(int64_t index) { return as_floats(view().col_range(index, 1)); }
  double at(int64_t row, int64_t col) { return as_floats(view().block(row, col, 1, 1)).front(); }

 private:
  static Floats as_floats(kernels::Matrix part) {
    Floats values(part.elements());
    kernels::convert(part, kernels::matrix_of(values.data(), part.rows, part.cols));
    return values;
  }

  DType dtype_;
  int64_t rows_;
  int64_t cols_;
  std::vector<std::byte> bytes_;
};

double dot(const Floats& a, const Floats& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus{}, std::multiplies<double>{});
}

class RelativeError {
 public:
  void add(double value, double exact) {
    squared_errors_ += (value - exact) * (value - exact);
    squared_values_ += exact * exact;
    ++count_;
  }

  [[nodiscard]] int64_t count() const { return count_; }
  /// A few values can be near zero by chance, so the divisor is at least `least_size`.
  [[nodiscard]] double value(double least_size = 1e-3) const {
    return std::sqrt(squared_errors_ / std::max(squared_values_, real(count_) * least_size * least_size));
  }

 private:
  double squared_errors_ = 0;
  double squared_values_ = 0;
  int64_t count_ = 0;
};

/// Allows a few roundings to the dtype, and those of a sum of `terms` in fp32.
double tolerance(DType dtype, int64_t terms) {
  const double summing = 0x1p-22 * (8 + std::sqrt(real(terms)));
  if (dtype == DType::fp32) return summing;
  return summing + 3 * (dtype == DType::bf16 ? 0x1p-8 : 0x1p-11);
}

/// Every dot product of a left and a right vector, with the running sum rounded to fp16 or fp32 after each term.
HostCheck::Accumulation compare_accumulators(const std::vector<Floats>& left, const std::vector<Floats>& right) {
  const int64_t terms = std::ssize(left.front());
  const int64_t sums = std::ssize(left) * std::ssize(right);
  Floats narrow(sums);
  Floats wide(sums);
  Doubles exact(sums);
  HostMatrix rounded(DType::fp16, 1, sums);
  for (int64_t term = 0; term < terms; ++term) {
    int64_t sum = 0;
    for (const Floats& a : left) {
      for (const Floats& b : right) {
        narrow[sum] += a[term] * b[term];
        wide[sum] += a[term] * b[term];
        exact[sum++] += static_cast<double>(a[term]) * b[term];
      }
    }
    kernels::convert(kernels::matrix_of(narrow.data(), 1, sums), rounded.view());
    kernels::convert(rounded.view(), kernels::matrix_of(narrow.data(), 1, sums));
  }
  RelativeError fp16;
  RelativeError fp32;
  for (int64_t sum = 0; sum < sums; ++sum) {
    fp16.add(narrow[sum], exact[sum]);
    fp32.add(wide[sum], exact[sum]);
  }
  return {fp16.value(), fp32.value(), terms};
}

template <typename Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

HostCheck check_add(const KernelRequest& request) {
  const int64_t elements = request.add.elements;
  require_small_enough(real(elements), 3 * real(elements));
  HostMatrix a(request.dtype, 1, elements, "a");
  HostMatrix b(request.dtype, 1, elements, "b");
  HostMatrix sum(request.dtype, 1, elements);
  const double seconds = seconds_of([&] { kernels::add(a.view(), b.view(), sum.view()); });
  RelativeError error;
  for (const int64_t index : evenly_spaced(elements, 1024))
    error.add(sum.at(0, index), a.at(0, index) + b.at(0, index));
  return {"the sum", seconds, error.count(), error.value(), tolerance(request.dtype, 1), std::nullopt};
}

HostCheck check_gemm(const KernelRequest& request) {
  const GemmWork& work = request.gemm;
  const int64_t m = work.m;
  const int64_t n = work.n;
  const int64_t k = work.k;
  require_small_enough(2 * real(m) * real(n) * real(k), real((m + n) * k + m * n));
  const bool a_by_rows = work.layout != GemmLayout::weight_gradient;
  const bool b_by_rows = work.layout == GemmLayout::forward;
  const bool has_epilogue = request.kind == KernelKind::matmul_bias_silu;
  HostMatrix a(request.dtype, a_by_rows ? m : k, a_by_rows ? k : m, "a");
  HostMatrix b(request.dtype, b_by_rows ? n : k, b_by_rows ? k : n, "b", 1 / std::sqrt(real(k)));
  HostMatrix bias(request.dtype, 1, n, "bias");
  HostMatrix c(request.dtype, m, n);
  const auto layout = std::array{kernels::Layout::nt, kernels::Layout::nn, kernels::Layout::tn}.at(
      static_cast<std::size_t>(work.layout));
  const double seconds = seconds_of([&] {
    kernels::Epilogue epilogue;
    if (has_epilogue && request.fused) epilogue = {.bias = bias.view(), .activation = kernels::Activation::silu};
    kernels::gemm(layout, a.view(), b.view(), c.view(), epilogue);
    if (has_epilogue && !request.fused) {
      kernels::add_row(c.view(), bias.view(), c.view());
      kernels::activate(kernels::Activation::silu, c.view(), c.view());
    }
  });

  const std::vector<int64_t> rows = evenly_spaced(m, kVectorsChecked);
  const std::vector<int64_t> cols = evenly_spaced(n, kVectorsChecked);
  const std::vector<Floats> left = mapped(rows, [&](int64_t row) { return a_by_rows ? a.row(row) : a.col(row); });
  const std::vector<Floats> right = mapped(cols, [&](int64_t col) { return b_by_rows ? b.row(col) : b.col(col); });
  RelativeError error;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (std::size_t j = 0; j < cols.size(); ++j) {
      const double sum = dot(left[i], right[j]) + (has_epilogue ? bias.at(0, cols[j]) : 0);
      error.add(c.at(rows[i], cols[j]), has_epilogue ? sum / (1 + std::exp(-sum)) : sum);
    }
  }
  return {work.batch > 1 ? "one product of the batch" : "the product",
          seconds,
          error.count(),
          error.value(0.5),
          tolerance(request.dtype, k),
          compare_accumulators(left, right)};
}

/// One head's tensors, and the textbook formulas for single rows of its results.
class Head {
 public:
  explicit Head(const KernelRequest& request)
      : seq_(request.attention.queries),
        width_(request.attention.head_dim),
        scale_(1 / std::sqrt(real(width_))),
        q_(request.dtype, seq_, width_, "q"),
        k_(request.dtype, seq_, width_, "k"),
        v_(request.dtype, seq_, width_, "v"),
        dout_(request.dtype, seq_, width_, "dout"),
        out_(request.dtype, seq_, width_),
        dq_(out_),
        dk_(out_),
        dv_(out_),
        lse_(DType::fp32, seq_, 1),
        visible_(seq_) {
    for (int64_t query = 0; query < seq_; ++query) {
      visible_[query].end = static_cast<std::int32_t>(request.causal ? query + 1 : seq_);
    }
  }

  void forward() { kernels::attend(inputs(), out_.view(), lse_.view()); }
  void backward() {
    kernels::attend_backward(inputs(), dout_.view(), out_.view(), lse_.view(), dq_.view(), dk_.view(), dv_.view());
  }

  Floats values(int64_t col) { return v_.col(col); }

  /// Checks a query's output, and its gradient if asked. Returns its softmax.
  Floats check_query(int64_t query, bool with_gradient, RelativeError& error) {
    const int64_t keys = visible_[query].end;
    const Floats q = q_.row(query);
    const Floats dout = dout_.row(query);
    Doubles weights(keys);
    for (int64_t key = 0; key < keys; ++key) weights[key] = std::exp(dot(q, k_.row(key)) * scale_);
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    Floats softmax(seq_);
    Doubles out(width_);
    for (int64_t key = 0; key < keys; ++key) {
      softmax[key] = static_cast<float>(weights[key] / total);
      add_scaled(weights[key] / total, v_.row(key), out);
    }
    compare(out_.row(query), out, error);
    if (!with_gradient) return softmax;
    const double mean = dot(dout, out_.row(query));
    Doubles dq(width_);
    for (int64_t key = 0; key < keys; ++key) {
      add_scaled(weights[key] / total * (dot(dout, v_.row(key)) - mean) * scale_, k_.row(key), dq);
    }
    compare(dq_.row(query), dq, error);
    return softmax;
  }

  /// Checks the gradients of a key and its value, given the forward pass's results as the kernel is.
  void check_key(int64_t key, RelativeError& error) {
    const Floats k = k_.row(key);
    const Floats v = v_.row(key);
    Doubles dk(width_);
    Doubles dv(width_);
    for (int64_t query = 0; query < seq_; ++query) {
      if (key >= visible_[query].end) continue;
      const Floats q = q_.row(query);
      const Floats dout = dout_.row(query);
      const double weight = std::exp(dot(q, k) * scale_ - lse_.at(query, 0));
      add_scaled(weight, dout, dv);
      add_scaled(weight * (dot(dout, v) - dot(dout, out_.row(query))) * scale_, q, dk);
    }
    compare(dk_.row(key), dk, error);
    compare(dv_.row(key), dv, error);
  }

 private:
  kernels::AttentionInputs inputs() { return {q_.view(), k_.view(), v_.view(), width_, visible_}; }

  static void add_scaled(double factor, const Floats& row, Doubles& sum) {
    for (std::size_t col = 0; col < row.size(); ++col) sum[col] += factor * row[col];
  }
  static void compare(const Floats& row, const Doubles& exact, RelativeError& error) {
    for (std::size_t col = 0; col < row.size(); ++col) error.add(row[col], exact[col]);
  }

  int64_t seq_;
  int64_t width_;
  double scale_;
  HostMatrix q_, k_, v_, dout_, out_, dq_, dk_, dv_, lse_;
  std::vector<kernels::KeyRange> visible_;
};

HostCheck check_attention(const KernelRequest& request) {
  const AttentionWork& work = request.attention;
  // A narrow head does little arithmetic, but its softmax costs the host as much as a wide one's.
  const double width = real(std::max<int64_t>(work.head_dim, 64));
  require_small_enough((work.backward ? 14 : 4) * real(work.queries * work.keys) * width * work.visible_share,
                       8 * real(work.queries * work.head_dim));
  Head head(request);
  double seconds = seconds_of([&] { head.forward(); });
  if (work.backward) seconds = seconds_of([&] { head.backward(); });
  RelativeError error;
  std::vector<Floats> softmaxes;
  for (const int64_t row : evenly_spaced(work.queries, kVectorsChecked)) {
    softmaxes.push_back(head.check_query(row, work.backward, error));
    if (work.backward) head.check_key(row, error);
  }
  const auto values =
      mapped(evenly_spaced(work.head_dim, kVectorsChecked), [&](int64_t col) { return head.values(col); });
  return {work.heads > 1 ? "one of the heads" : "the head",
          seconds,
          error.count(),
          error.value(),
          tolerance(request.dtype, work.keys),
          compare_accumulators(softmaxes, values)};
}

}  // namespace

HostCheck check_on_host(const KernelRequest& request) {
  if (request.kind == KernelKind::add) return check_add(request);
  return request.kind == KernelKind::attention ? check_attention(request) : check_gemm(request);
}

}  // namespace shardlab::microbench
