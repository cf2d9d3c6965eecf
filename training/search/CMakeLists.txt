add_room(search SCALAR ROOMS predict USES Boost::headers)
