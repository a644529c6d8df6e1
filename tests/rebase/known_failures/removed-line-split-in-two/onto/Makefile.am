TESTS = \
	pool_test \
	network_v4_test \
	network_v6_test \
	arena_test
