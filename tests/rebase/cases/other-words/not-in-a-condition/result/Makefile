NAME = pool

STATIC = $(shell test ! -f libpool.a -a -d include && echo no)

all: $(NAME)
