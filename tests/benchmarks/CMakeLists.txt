if(NOT SHARDLAB_BENCHMARKS)
  return()
endif()

find_package(OpenMP REQUIRED)
find_library(ONEDNN_LIBRARY dnnl REQUIRED)
find_library(OPENBLAS_LIBRARY openblas REQUIRED)

# Eigen picks its instructions when compiled, so as a peer it gets all of the host's. Its namespace is renamed to keep
# this copy apart from the portable kernels', and GCC 12 warns falsely inside its AVX-512 code.
set_source_files_properties(gemm_peer_eigen.cpp PROPERTIES
  COMPILE_DEFINITIONS "Eigen=NativeEigen;NDEBUG" COMPILE_OPTIONS "-O3;-march=native;-ffp-contract=fast;-w")

set_source_files_properties(core_peak.cpp PROPERTIES
  COMPILE_DEFINITIONS SHARDLAB_ISA=native COMPILE_OPTIONS "-O3;-march=native")

add_executable(gemm_benchmark core_peak.cpp gemm_benchmark.cpp gemm_peer_eigen.cpp gemm_peers.cpp)
target_compile_definitions(gemm_benchmark PRIVATE EIGEN_DONT_PARALLELIZE)
target_link_libraries(gemm_benchmark PRIVATE
  shardlab_kernels Eigen3::Eigen OpenMP::OpenMP_CXX ${ONEDNN_LIBRARY} ${OPENBLAS_LIBRARY})

add_executable(block_benchmark block_benchmark.cpp core_peak.cpp)
target_link_libraries(block_benchmark PRIVATE shardlab_kernels)

add_executable(all_reduce_benchmark all_reduce_benchmark.cpp)
target_link_libraries(all_reduce_benchmark PRIVATE shardlab_collectives shardlab_frameworks MPI::MPI_CXX)
