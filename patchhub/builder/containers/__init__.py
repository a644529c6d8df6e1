"""One interface to bubblewrap, Podman and Docker. Nothing here ever runs a build on the host."""
