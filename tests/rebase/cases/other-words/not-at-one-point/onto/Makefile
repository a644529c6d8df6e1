NAME = pool

LIBS = -lpool -lz -lm

all: $(NAME)
