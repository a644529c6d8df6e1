# As much of nixpkgs as patchhub's own Nix files touch. It shows that they evaluate, not that nixpkgs agrees.
{
  cudaSupport ? false,
  cuda ? "12.8.1",
  overlay ? _: _: { },
  isDarwin ? false,
  packages ? _: { },
}:
let
  lib = rec {
    optional = wanted: item: optionals wanted [ item ];
    optionals = wanted: items: if wanted then items else [ ];
    versionOlder = a: b: builtins.compareVersions a b < 0;
    versionAtLeast = a: b: !versionOlder a b;
    genAttrs = names: value: builtins.listToAttrs (map (name: { inherit name; value = value name; }) names);
    makeBinPath = packages: builtins.concatStringsSep ":" (map (it: "${it}/bin") packages);
    escapeShellArgs = toString;
    mkIf = wanted: value: if wanted then value else { };
    mkOption = option: option;
    mkEnableOption = _: { default = false; };
    types = genAttrs [ "package" "str" "port" "path" "bool" "nullOr" "listOf" "attrsOf" "submodule" "enum" ] (_: _: null) // { ints.unsigned = null; };
  };

  derive = attrs: attrs // attrs.passthru or { } // {
    outPath = "/patchhub";
    drvAttrs = removeAttrs attrs [ "passthru" ];
    overrideAttrs = change: derive (attrs // change attrs);
  };

  # As in nixpkgs, an override repeats what overrideAttrs did before it.
  overridable = takes: make: given: make given // {
    override = {
      __functionArgs = takes;
      __functor = _: more: overridable takes make (given // (if builtins.isFunction more then more given else more));
    };
    overrideAttrs = change: overridable takes (it: (make it).overrideAttrs change) given;
  };

  toolkit = version: let majorMinor = builtins.head (builtins.match "([0-9]+\\.[0-9]+).*" version); in {
    cudaMajorMinorPatchVersion = version;
    cudaAtLeast = lib.versionAtLeast majorMinor;
    cudaOlder = lib.versionOlder majorMinor;
    cudnn.version = "9.10.2.21";
  };

  prev = lib.genAttrs [ "autoPatchelfHook" "zlib" "bubblewrap" "coreutils" "git" "cmake" "gnumake" "gnupatch" "postgresql" "uv" ] (_: "/usr") // {
    inherit lib;
    config = { inherit cudaSupport; };
    cudaPackages = toolkit cuda;
    cudaPackages_13 = toolkit "13.0.2";
    fetchFromGitHub = given: given;
    fetchurl = {
      __functionArgs = lib.genAttrs [ "name" "url" "hash" "sha256" ] (_: true);
      __functor = _: { url, hash, ... }: "fetch ${url} ${hash}";
    };
    replaceVars = file: values: "${file} with ${builtins.toJSON values}";
    callPackage = file: given: let
      make = if builtins.isFunction file then file else import file;
      takes = builtins.functionArgs make;
    in overridable takes make (builtins.intersectAttrs takes final // given);
    mkShell = attrs: attrs;
    stdenv = rec {
      mkDerivation = derive;
      hostPlatform = { inherit isDarwin; isx86_64 = true; parsed.cpu.name = "x86_64"; };
      buildPlatform = hostPlatform // { isDarwin = false; };
      cc.cc.lib = "/usr";
    };
    python3 = { pythonVersion = "3.12"; interpreter = "/usr/bin/python3"; };
    oven = final.callPackage ({ config, cudaPackages, cudaSupport ? config.cudaSupport }: derive {
      version = "1.0";
      patches = [ "nixpkgs' own" ];
      inherit cudaSupport;
    }) { };
    pythonPackagesExtensions = [ ];
    python3Packages = builtins.foldl' (set: extend: set // extend set set) {
      pyoven = final.callPackage ({ cudaPackages }: derive { version = "1.0"; }) { };
    } final.pythonPackagesExtensions;
  } // packages final;
  final = prev // overlay final prev;
in
final
