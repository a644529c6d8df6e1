project(demo)
if(UNIX)
  install(FILES demo.pc)
endif()
