# The wheels that uv.lock pins for patchhub on Linux, as [ { name, url, hash } ]. Builtins only.
#
# They stand in for nixpkgs' Python set, so that Nix runs the very versions that the tests ran.
{
  pythonVersion, # "3.12"
  cpu, # "x86_64"
}:
let
  inherit (builtins) elemAt filter head match;

  locked = builtins.listToAttrs (
    map (value: {
      inherit (value) name;
      inherit value;
    }) (builtins.fromTOML (builtins.readFile ../uv.lock)).package
  );

  needs =
    dependencies:
    map (it: {
      key = "${it.name}[${toString it.extra or [ ]}]";
      inherit (it) name;
      extras = it.extra or [ ];
    }) (filter (it: match ".*sys_platform == '(win32|emscripten)'.*" it.marker or "" == null) dependencies);

  closure = builtins.genericClosure {
    startSet = needs [
      {
        name = "patchhub";
        extra = [ "postgres" ];
      }
    ];
    operator =
      { name, extras, ... }:
      needs (
        locked.${name}.dependencies or [ ]
        ++ builtins.concatMap (extra: locked.${name}.optional-dependencies.${extra}) extras
      );
  };

  minor = builtins.fromJSON (elemAt (builtins.splitVersion pythonVersion) 1);
  fits =
    wheel:
    let
      native = match ".*-cp3([0-9]+)-(abi3|cp3[0-9]+)-[^-]*manylinux[^-]*_${cpu}[^-]*\\.whl" wheel.url;
      builtFor = builtins.fromJSON (head native);
    in
    match ".*py3-none-(any|[^-]*manylinux[^-]*_${cpu}[^-]*)\\.whl" wheel.url != null
    || native != null && (builtFor == minor || builtFor < minor && elemAt native 1 == "abi3");

  wheelOf =
    name: _:
    let
      wheels = filter fits locked.${name}.wheels;
    in
    if wheels == [ ] then
      throw "patchhub: uv.lock has no wheel of ${name} for Python ${pythonVersion} on ${cpu}."
    else
      {
        inherit name;
        inherit (head wheels) url hash;
      };

  names = builtins.listToAttrs (
    map (it: {
      inherit (it) name;
      value = null;
    }) closure
  );
in
builtins.attrValues (builtins.mapAttrs wheelOf (removeAttrs names [ "patchhub" ]))
