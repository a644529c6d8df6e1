CFLAGS += -Werror -fPIC

all: pool
