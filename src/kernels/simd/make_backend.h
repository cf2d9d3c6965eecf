#pragma once

#include "kernels/backend.h"
#include "kernels/simd/adamw.h"
#include "kernels/simd/elementwise.h"
#include "kernels/simd/norm.h"
#include "kernels/simd/rope.h"
#include "kernels/simd/softmax.h"

namespace shardlab::kernels::SHARDLAB_ISA {

consteval Backend make_backend(const GemmKernels& gemm, const GemmKernels& gemm_bf16) {
  return {.gemm = gemm,
          .gemm_bf16 = gemm_bf16,
          .convert = convert,
          .add = add,
          .multiply = multiply,
          .scale = scale,
          .accumulate_rows = accumulate_rows,
          .activate = activate,
          .activate_backward = activate_backward,
          .swiglu = swiglu,
          .swiglu_backward = swiglu_backward,
          .clamped_swiglu = clamped_swiglu,
          .clamped_swiglu_backward = clamped_swiglu_backward,
          .soft_cap = soft_cap,
          .soft_cap_backward = soft_cap_backward,
          .scale_rows = scale_rows,
          .dot_rows = dot_rows,
          .normalize = normalize,
          .normalize_backward = normalize_backward,
          .accumulate_gain_gradient = accumulate_gain_gradient,
          .rotate = rotate,
          .sum_exp = sum_exp,
          .scaled_exp = scaled_exp,
          .softmax_backward = softmax_backward,
          .online_softmax = online_softmax,
          .score_gradients = score_gradients,
          .adamw = adamw,
          .sum_of_squares = sum_of_squares};
}

}  // namespace shardlab::kernels::SHARDLAB_ISA
