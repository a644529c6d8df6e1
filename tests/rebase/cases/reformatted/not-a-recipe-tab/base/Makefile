CC = gcc
CFLAGS = -O2
LIBS = -lm

all: main.o
	$(CC) -o app main.o
	strip app
