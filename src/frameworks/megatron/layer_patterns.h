// Which layers are of which kind, in the forms that Megatron-LM and MindSpeed-LLM take.
#pragma once

#include "frameworks/megatron/table.h"

namespace shardlab::frameworks {

/// A 0 or a 1 for each layer.
using Marks = std::vector<bool>;

/// Reads a Python expression such as "([0]*3+[1]*58)". Nothing if the value is a plain count.
std::optional<Marks> read_marks(MegatronJob& job, const Value& value);
std::string marks_text(const Marks& marks);

/// The number, from 0, by which the framework knows each layer. MindSpeed's empty layers take numbers too.
std::vector<int64_t> layer_numbers(MegatronJob& job);
/// The same in the script that is being written, whose pipeline must be settled.
std::vector<int64_t> layer_numbers(const OptionWriter& w);

/// Whether each layer is of the type.
Marks layers_of_type(const ModelShape& model, LayerType type);
bool has_layers_of(const ModelShape& model, LayerType type);
/// N, if the marked layers are all but the last of every N. Otherwise 0.
int64_t interval_of(const Marks& marks);

}  // namespace shardlab::frameworks
