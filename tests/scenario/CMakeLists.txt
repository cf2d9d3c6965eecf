add_room_tests(scenario)
