libpool = library('pool', sources,
  dependencies : [
    threads,
    zlib,
    numa,
  ],
  install : true)
