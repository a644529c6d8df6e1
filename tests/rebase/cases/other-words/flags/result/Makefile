NAME = pool

CFLAGS += -g -fPIC -pthread

all: $(NAME)
