ifdef X
  CC = gcc
  CFLAGS = -O2
gen.h:
	./gen > gen.h
  LIBS = -lm
endif

all: main.o
	$(CC) -o app main.o
	strip app
