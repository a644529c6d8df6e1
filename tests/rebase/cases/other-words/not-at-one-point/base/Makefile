NAME = pool

LIBS = -lpool -lm

all: $(NAME)
