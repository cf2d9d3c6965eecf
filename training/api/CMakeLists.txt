add_room(api COLD ROOMS frameworks resilience search)
