add_room(edits COLD ROOMS frameworks)
