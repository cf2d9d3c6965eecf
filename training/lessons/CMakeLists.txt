add_room(lessons ROOMS api)
