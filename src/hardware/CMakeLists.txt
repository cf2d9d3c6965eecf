add_room(hardware SCALAR ROOMS core)
