add_room(kernels ROOMS core USES Eigen3::Eigen)
