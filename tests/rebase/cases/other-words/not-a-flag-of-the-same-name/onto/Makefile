NAME = pool

CFLAGS += -O2 -g -fPIC -O3

all: $(NAME)
