libpool = library('pool', sources,
  dependencies : [
    threads,
    zlib,
    numa,
  ] + iconv,
  install : true)
