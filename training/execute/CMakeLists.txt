add_room(execute ROOMS predict kernels)
