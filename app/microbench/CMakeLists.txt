add_room(microbench COLD ROOMS collectives io)
