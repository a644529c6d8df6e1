{ buildPythonPackage, fetchPypi, cmake, setuptools }:

buildPythonPackage rec {
  pname = "sentencepiece";
  version = "0.2.0";
  pyproject = true;

  src = fetchPypi {
    inherit pname version;
    hash = "sha256-pSwZFx2q8uaX3Gy+Z2hOD6NBsSSJZvauu1Qd5lTRWEM=";
  };

  patches = [
    ./cstdint.patch
    ./cores.patch
  ];

  build-system = [ cmake setuptools ];
  dontUseCmakeConfigure = true;
}
