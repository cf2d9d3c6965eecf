add_room(compile SCALAR ROOMS scenario kernels)
