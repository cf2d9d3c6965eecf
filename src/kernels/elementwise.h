// An output may be the very same memory as an input of its dtype. Empty matrices are allowed.
#pragma once

#include "kernels/matrix.h"

namespace shardlab::kernels {

/// gelu is the exact form, with erf.
enum class Activation { none, silu, gelu_tanh, gelu, sigmoid };

void fill_zero(Matrix x);

/// Between equal dtypes, int32 included, this copies the bits.
void convert(ConstMatrix x, Matrix y);
void add(ConstMatrix a, ConstMatrix b, Matrix sum);
void multiply(ConstMatrix a, ConstMatrix b, Matrix product);
void scale(float factor, ConstMatrix x, Matrix y);

/// `row` is [1, cols] and applies to every row of x.
void add_row(ConstMatrix x, ConstMatrix row, Matrix y);
void multiply_row(ConstMatrix x, ConstMatrix row, Matrix y);

/// `column` is [rows, 1] and applies to every column of x.
void multiply_column(ConstMatrix x, ConstMatrix column, Matrix y);

/// column[rows, 1] = the dot product of each row of a with its row of b.
void dot_rows(ConstMatrix a, ConstMatrix b, Matrix column);

/// total[1, cols] += the sum of the rows of a, each multiplied by its row of b where b is present.
void accumulate_rows(ConstMatrix a, ConstMatrix b, Matrix total);

void activate(Activation activation, ConstMatrix x, Matrix y);
void activate_backward(Activation activation, ConstMatrix dy, ConstMatrix x, Matrix dx);

/// y = silu(gate) * up
void swiglu(ConstMatrix gate, ConstMatrix up, Matrix y);
void swiglu_backward(ConstMatrix dy, ConstMatrix gate, ConstMatrix up, Matrix dgate, Matrix dup);

/// gpt-oss's y = (up + 1) * gate * sigmoid(1.702 * gate), with gate clamped above and up on both sides. As in
/// torch.clamp, a value exactly at the limit keeps its gradient.
void clamped_swiglu(float limit, ConstMatrix gate, ConstMatrix up, Matrix y);
void clamped_swiglu_backward(float limit, ConstMatrix dy, ConstMatrix gate, ConstMatrix up, Matrix dgate, Matrix dup);

/// y = cap * tanh(x / cap). The backward pass reads the output, so x need not be kept.
void soft_cap(float cap, ConstMatrix x, Matrix y);
void soft_cap_backward(float cap, ConstMatrix dy, ConstMatrix y, Matrix dx);

}  // namespace shardlab::kernels
