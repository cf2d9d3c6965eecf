add_room(program ROOMS model)
target_link_libraries(shardlab_program PUBLIC Boost::headers)
