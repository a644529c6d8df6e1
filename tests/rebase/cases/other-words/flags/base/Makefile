NAME = pool

CFLAGS += -Werror -g -fPIC

all: $(NAME)
