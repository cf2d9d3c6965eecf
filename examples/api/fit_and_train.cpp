// Estimates a scenario and trains it for two steps, through the installed library.
#include <shardlab/job.h>

#include <iostream>

int main(int argc, char** argv) {
  try {
    const auto job = shardlab::Job::load(argc > 1 ? argv[1] : "tiny-llama", {"train.steps=2", "train.warmup_steps=0"});
    std::cout << "emulated step " << job.estimate().step_s << " s\n";
    std::cout << "digest " << job.run().weights_digest << "\n";
  } catch (const shardlab::InputError& error) {
    std::cerr << error.what() << "\n";
    return 2;
  }
}
