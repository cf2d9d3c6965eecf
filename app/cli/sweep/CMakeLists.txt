add_room(sweep ROOMS report)
