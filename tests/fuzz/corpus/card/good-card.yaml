from: ascend-910b3
