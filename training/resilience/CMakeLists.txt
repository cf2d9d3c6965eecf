add_room(resilience ROOMS execute)
