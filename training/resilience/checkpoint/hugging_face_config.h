#pragma once

#include <nlohmann/json.hpp>

#include "scenario/model_shape.h"

namespace shardlab::checkpoint {

/// The config.json under which transformers computes what we do. Throws InputError for a mix of features that none of
/// the families that we read has.
nlohmann::json hugging_face_config(const ModelShape& model, int64_t seq);

}  // namespace shardlab::checkpoint
