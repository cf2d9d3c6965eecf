add_room(search ROOMS predict USES Boost::headers)
