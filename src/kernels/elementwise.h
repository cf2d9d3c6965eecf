// An output may be the very same memory as an input of its dtype. Empty matrices are allowed.
#pragma once

#include "kernels/matrix.h"

namespace shardlab::kernels {

enum class Activation { none, silu, gelu_tanh };

void fill_zero(Matrix x);

/// Between equal dtypes, int32 included, this copies the bits.
void convert(ConstMatrix x, Matrix y);
void add(ConstMatrix a, ConstMatrix b, Matrix sum);
void multiply(ConstMatrix a, ConstMatrix b, Matrix product);

/// `row` is [1, cols] and applies to every row of x.
void add_row(ConstMatrix x, ConstMatrix row, Matrix y);
void multiply_row(ConstMatrix x, ConstMatrix row, Matrix y);

/// total[1, cols] += the sum of the rows of a, each multiplied by its row of b where b is present.
void accumulate_rows(ConstMatrix a, ConstMatrix b, Matrix total);

void activate(Activation activation, ConstMatrix x, Matrix y);
void activate_backward(Activation activation, ConstMatrix dy, ConstMatrix x, Matrix dx);

/// y = silu(gate) * up
void swiglu(ConstMatrix gate, ConstMatrix up, Matrix y);
void swiglu_backward(ConstMatrix dy, ConstMatrix gate, ConstMatrix up, Matrix dgate, Matrix dup);

}  // namespace shardlab::kernels
