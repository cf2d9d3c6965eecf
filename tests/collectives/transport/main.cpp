#include <gtest/gtest.h>

#include "tests/collectives/transport/world.h"

shardlab::Processes& shardlab::world() {
  static const std::unique_ptr<Processes> processes = launched_processes();
  return *processes;
}

int main(int argc, char** argv) {
  if (shardlab::world().rank() != 0) GTEST_FLAG_SET(brief, true);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
