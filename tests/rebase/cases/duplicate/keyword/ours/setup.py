setup(
    name="tank",
    version="1",
    license="MIT",
    packages=["tank"],
    scripts=["refill"],
    zip_safe=False,
)
