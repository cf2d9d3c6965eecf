add_room_tests(calibrate)
