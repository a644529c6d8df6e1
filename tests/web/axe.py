"""axe-core, from npm's registry."""

from tests.npm import npm_file

AXE_SHA512 = "FHfa+lmNjQZfJz1q8wKqIDwC6DExcHt/pkjNQb09a3NPjCKg2rhu5qb2S4r76ASyFNNtuFooJpZe37OgudVGtQ=="


def axe_source():
    return npm_file("axe-core", "4.14.1", AXE_SHA512, "axe.min.js")
