add_room(program ROOMS model)
