NAME = pool

LIBS = -lpool -latomic -lm

all: $(NAME)
