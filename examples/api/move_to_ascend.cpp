// Imports a launch script, finds its fastest plan on Ascend cards, and prints the script changed to launch that plan.
#include <shardlab/plan.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: move_to_ascend SCRIPT\n";
    return 2;
  }
  try {
    std::cerr << shardlab::import_job({argv[1]}).text;
    const shardlab::PlanResult result = shardlab::plan_job(
        {.sources = {argv[1]}, .overrides = {"cluster.card=ascend-910b3"}, .from = "a100-80g", .emit = "mindspeed"});
    if (!result.emitted) {
      std::cerr << "no plan fits\n";
      return 3;
    }
    std::cerr << "emulated step " << result.best().estimate.step_s << " s, and " << result.today->estimate.step_s
              << " s today\n";
    for (const std::string& note : result.emitted->launch_notes) std::cerr << note << "\n";
    std::cout << result.emitted->text;
  } catch (const shardlab::InputError& error) {
    std::cerr << error.what() << "\n";
    return 2;
  }
}
