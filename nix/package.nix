{
  lib,
  stdenv,
  fetchurl,
  autoPatchelfHook,
  python3,
  zlib,
  bubblewrap,
  coreutils,
  git,
}:
let
  inherit ((builtins.fromTOML (builtins.readFile ../pyproject.toml)).project) version description;

  wheels = map (wheel: fetchurl { inherit (wheel) url hash; }) (
    import ./wheels.nix {
      inherit (python3) pythonVersion;
      cpu = stdenv.hostPlatform.parsed.cpu.name;
    }
  );

  source =
    path:
    builtins.path {
      inherit path;
      filter = name: _: baseNameOf name != "__pycache__";
    };
in
stdenv.mkDerivation {
  pname = "patchhub";
  inherit version;

  nativeBuildInputs = [ autoPatchelfHook ];
  buildInputs = [
    stdenv.cc.cc.lib
    zlib
  ];
  dontUnpack = true;
  dontStrip = true; # stripping breaks the libraries that wheels bundle

  installPhase = ''
    site=$out/lib/patchhub
    mkdir -p $out/bin $site/patchhub-${version}.dist-info
    for wheel in ${toString wheels}; do
      ${python3.interpreter} -m zipfile -e $wheel $site
    done
    cp -r --no-preserve=mode ${source ../patchhub} $site/patchhub
    cp -r --no-preserve=mode ${source ../migrations} $site/patchhub/store/migrations
    printf 'Metadata-Version: 2.1\nName: patchhub\nVersion: ${version}\n' > $site/patchhub-${version}.dist-info/METADATA
    ${python3.interpreter} -m compileall -q $site

    cat > $out/bin/patchhub <<END
    #!${python3.interpreter} -I
    import os, sys
    sys.path.insert(0, "$site")
    os.environ["PATH"] = "${lib.makeBinPath [ bubblewrap coreutils git ]}:" + os.environ.get("PATH", os.defpath)
    from patchhub.cli.main import main
    main()
    END
    chmod +x $out/bin/patchhub
  '';

  meta = {
    inherit description;
    license = lib.licenses.mit;
    mainProgram = "patchhub";
    platforms = [
      "aarch64-linux"
      "x86_64-linux"
    ];
  };
}
