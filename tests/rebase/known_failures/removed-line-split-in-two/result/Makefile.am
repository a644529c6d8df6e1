TESTS = \
	pool_test \
	arena_test
