CFLAGS += -fPIC

all: pool
