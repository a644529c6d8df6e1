setup(
    name="tank",
    zip_safe=True,
    version="1",
    license="MIT",
    packages=["tank"],
    scripts=["refill"],
)
