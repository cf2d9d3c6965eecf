add_room(edits COLD ROOMS scenario)
