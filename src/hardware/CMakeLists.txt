add_room(hardware ROOMS core)
