add_room(collectives ROOMS kernels hardware USES MPI::MPI_CXX)
