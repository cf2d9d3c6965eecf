add_room(program ROOMS core scenario)
