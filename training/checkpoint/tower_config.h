#pragma once

#include <nlohmann/json.hpp>

#include "model/model_shape.h"

namespace shardlab::checkpoint {

/// The config.json of the class that adds the model's tower to a language model with this config.
nlohmann::json with_tower(nlohmann::json language, const ModelShape& model);

}  // namespace shardlab::checkpoint
