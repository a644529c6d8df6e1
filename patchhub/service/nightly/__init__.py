"""The nightly pass, and the notices that it sends."""
