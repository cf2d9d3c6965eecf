add_room_tests(compile)
