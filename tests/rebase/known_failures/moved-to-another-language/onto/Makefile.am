all: pool
