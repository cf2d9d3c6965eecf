add_room_tests(hardware)
