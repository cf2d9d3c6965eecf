add_room_tests(edits USES shardlab_frameworks)
