add_room(predict ROOMS compile collectives edits)
