add_room(search ROOMS predict)
