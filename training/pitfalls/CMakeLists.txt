add_room(pitfalls ROOMS execute)
