libpool = library('pool', sources,
  dependencies : [threads, zlib] + iconv,
  install : true)
