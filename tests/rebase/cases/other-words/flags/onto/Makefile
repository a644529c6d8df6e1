NAME = pool

CFLAGS += -Werror -g -fPIC -pthread

all: $(NAME)
