NAME = pool

CFLAGS += -O2 -g -fPIC

all: $(NAME)
