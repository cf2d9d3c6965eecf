add_room(model COLD ROOMS io kernels USES Boost::headers)
