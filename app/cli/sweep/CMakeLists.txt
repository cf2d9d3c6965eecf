add_room(sweep COLD ROOMS report)
