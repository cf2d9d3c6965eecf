add_room_tests(program)
