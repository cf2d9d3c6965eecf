// Numerical checks of one step on one card: GEMM error, underflow, lost updates and a sketch of the gradient.
#pragma once

#include "training/execute/numerics_watch.h"

namespace shardlab {

/// Totals over one card or over all. Trivially copyable, to pass between processes.
struct InspectionTotals {
  int64_t activation_gradients = 0;  ///< in fp16
  int64_t underflowed = 0;           ///< of those, below the smallest normal number
  int64_t updates = 0;               ///< of weights whose gradient is not zero
  int64_t lost_updates = 0;          ///< of those, which left the weight as it was
  double gemm_roundings = 0;         ///< the worst product's error, over that of rounding its exact result once
  ResultSite worst_gemm;
  /// Each unscaled gradient is added to one bin with one sign, which its name and offset pick. So two sketches are as
  /// far apart as their gradients, to within a few percent, whatever the plans (Charikar et al., 2002).
  std::array<double, 1024> gradient_sketch{};

  void add(const InspectionTotals& other);
};

/// The hash of a bucket's slice on one card.
struct SliceHash {
  BucketPlace place;
  std::uint64_t hash = 0;
};

std::uint64_t hash_of(kernels::ConstMatrix slice);

class Inspection {
 public:
  void before_op(const OpContext& context);
  void after_op(const OpContext& context, const Call& call);

  [[nodiscard]] const InspectionTotals& totals() const { return totals_; }
  [[nodiscard]] const std::vector<SliceHash>& gradient_hashes() const { return gradient_hashes_; }

 private:
  void check_product(const OpContext& context, const Call& call);
  void count_underflow(kernels::Matrix gradient);
  void sketch_gradient(const OpContext& context);
  void count_lost_updates(const OpContext& context);

  InspectionTotals totals_;
  std::vector<SliceHash> gradient_hashes_;
  std::vector<float> weights_before_;
};

}  // namespace shardlab
