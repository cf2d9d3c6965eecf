add_room_tests(core)
