NAME = pool

CFLAGS += -O0 -g -fPIC

all: $(NAME)
