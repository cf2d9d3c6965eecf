#pragma once

#include "kernels/elementwise.h"
#include "program/op.h"

namespace shardlab {

inline kernels::Activation activation_of(const Op& op) {
  switch (op.nonlinearity) {
    case Nonlinearity::silu: return kernels::Activation::silu;
    case Nonlinearity::gelu: return kernels::Activation::gelu_tanh;
    case Nonlinearity::none: break;
  }
  return kernels::Activation::none;
}

}  // namespace shardlab
