project(demo)
if(TRUE)
  install(FILES demo.pc)
endif()
