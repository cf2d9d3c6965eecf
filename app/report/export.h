#pragma once

#include "training/checkpoint/checkpoint_export.h"

namespace shardlab::report {

std::string export_text(const ExportedModel& model, const std::string& out);
std::string export_json(const ExportedModel& model, const std::string& out);

}  // namespace shardlab::report
