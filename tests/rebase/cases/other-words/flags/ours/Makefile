NAME = pool

CFLAGS += -g -fPIC

all: $(NAME)
