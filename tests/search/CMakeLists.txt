add_room_tests(search USES shardlab_api)
