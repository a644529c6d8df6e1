CC = gcc
CFLAGS = -O2
gen.h:
	./gen > gen.h
LIBS = -lm

all: main.o
	$(CC) -o app main.o
	strip app
