libpool = library('pool', sources,
  dependencies : [threads, zlib],
  install : true)
