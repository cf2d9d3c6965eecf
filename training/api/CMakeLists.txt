add_room(api ROOMS resilience search)
