NAME = pool

LIBS = -lpool -lz -latomic -lm

all: $(NAME)
