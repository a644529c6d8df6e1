NAME = pool

CFLAGS += -O0 -g -fPIC -O3

all: $(NAME)
