#include "collectives/transport/open_mpi.h"

#include <gtest/gtest.h>
#include <mpi.h>

namespace shardlab::open_mpi {
namespace {

TEST(OpenMpi, OurDeclarationsAreThoseOfItsHeader) {
  EXPECT_EQ(sizeof(Status), sizeof(MPI_Status));
  EXPECT_EQ(offsetof(Status, source), offsetof(MPI_Status, MPI_SOURCE));
  EXPECT_EQ(offsetof(Status, tag), offsetof(MPI_Status, MPI_TAG));
  EXPECT_EQ(sizeof(std::ptrdiff_t), sizeof(MPI_Aint));
  EXPECT_EQ(kAnySource, MPI_ANY_SOURCE);
  EXPECT_EQ(kAnyTag, MPI_ANY_TAG);
  EXPECT_EQ(kThreadFunneled, MPI_THREAD_FUNNELED);
  EXPECT_EQ(kCommTypeShared, MPI_COMM_TYPE_SHARED);

  const Library& mpi = library();
  EXPECT_EQ(mpi.comm_world, MPI_COMM_WORLD);
  EXPECT_EQ(mpi.info_null, MPI_INFO_NULL);
  EXPECT_EQ(mpi.byte, MPI_BYTE);
  EXPECT_EQ(mpi.integer, MPI_INT);
  EXPECT_EQ(mpi.sum, MPI_SUM);
  EXPECT_EQ(mpi.min, MPI_MIN);
}

}  // namespace
}  // namespace shardlab::open_mpi
