add_room(predict SCALAR ROOMS compile collectives edits)
