TESTS = \
	pool_test \
	network_test \
	arena_test
