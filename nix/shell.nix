# For working on patchhub: `make test` and `make lint` find what they need here.
{
  mkShell,
  bubblewrap,
  cmake,
  git,
  gnumake,
  gnupatch,
  postgresql,
  python3,
  uv,
}:
mkShell {
  packages = [
    bubblewrap
    cmake
    git
    gnumake
    gnupatch
    postgresql
    python3
    uv
  ];
  UV = "uv";
}
