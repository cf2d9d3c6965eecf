add_room_tests(predict USES shardlab_api)
