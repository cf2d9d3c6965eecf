// Holds each family's file to the program that is compiled from it.
#include "frameworks/load.h"
#include "model/family.h"
#include "model/tensor_names.h"
#include "scenario/keys/keys.h"
#include "tests/scenario/support.h"
#include "tests/support/runs.h"

namespace shardlab::test {
namespace {

TEST(Families, EachMapsRealKeysAndNamesEveryTensorOfItsModel) {
  for (const Family* family : all_families()) {
    SCOPED_TRACE(family->name);
    std::string config = fmt::format(R"({{"model_type": "{}", "rope_parameters": {{}})", family->model_type());
    for (const Value& entry : family->entries("config")) {
      EXPECT_EQ(
          std::ranges::count_if(scenario_keys(), [&](const Key& key) { return key.path == "model." + entry.key; }), 1)
          << entry.key;
      if (const ConfigRow row(entry); row.is_required)
        config += fmt::format(R"(, "{}": {})", row.keys[0],
                              entry.key == "layers" || entry.key == "top_k" ? 4
                              : entry.key == "hidden"                       ? 1024
                                                                            : 128);
    }
    ScratchFolder folder;
    const Scenario scenario = load_scenario(folder.write("config.json", config + "}"), {"train.seq=128"});
    const ModelShape& model = scenario.model;
    const int64_t trained = testing::estimate(scenario).parameters;
    EXPECT_EQ(model.family, family->name);
    for (const TensorNames& names : TensorNames::all_of(*family, model)) {
      int64_t stored = 0;
      for (const CheckpointTensor& tensor : names.tensors_of(model_of(model)))
        stored += tensor.parts[0].module == "selection_bias" ? 0 : tensor.rows() * std::max<int64_t>(1, tensor.cols);
      EXPECT_EQ(stored, trained);
    }
  }
}

}  // namespace
}  // namespace shardlab::test
