add_room_tests(io)
