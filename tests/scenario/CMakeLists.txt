add_room_tests(frameworks)
