ifdef X
  CC = gcc
  CFLAGS = -O2
  LIBS = -lm
endif

all: main.o
	$(CC) -o app main.o
	strip app
