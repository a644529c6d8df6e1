# A package's own derivation, made to build patchhub's tree. Users' text comes in as JSON, never as code.
{
  request,
  source, # a folder
  hash ? "", # of that folder, which pure evaluation asks for
}:
let
  inherit (builtins) attrNames concatStringsSep elemAt filter functionArgs head;
  inherit (builtins) intersectAttrs isFunction length match tryEval;
  asked = builtins.fromJSON request;
  inherit (asked) system;
  refuse = cause: throw "patchhub: ${cause}";
  when = wanted: attrs: if wanted then attrs else { };

  cudaSet = "cudaPackages_${asked.cudaSet}";
  nixpkgsArguments = {
    inherit system;
    config = intersectAttrs { cudaSupport = null; } asked.switches // when (asked.cudaSet != "") { allowUnfree = true; };
    overlays = [ (_: prev: when (asked.cudaSet != "") { cudaPackages = prev.${cudaSet} or prev.cudaPackages; }) ];
  };
  nixpkgs = import <nixpkgs> nixpkgsArguments;

  file =
    let
      value = import (/. + asked.file);
      takes = functionArgs value;
      offered = { inherit system; } // when (takes ? overlays) nixpkgsArguments // asked.switches // asked.versions;
      given = intersectAttrs takes offered;
      lacking = filter (name: !(takes.${name} || given ? ${name})) (attrNames takes);
    in
    if !isFunction value then
      [ value ]
    else if lacking == [ ] then
      [ (value given) ]
    else if (tryEval <nixpkgs>).success then
      [ (nixpkgs.callPackage value (intersectAttrs takes asked.versions)) nixpkgs ]
    else
      refuse "It takes ${concatStringsSep ", " lacking}, and NIX_PATH has no nixpkgs to call it with.";

  flake = builtins.getFlake asked.flake;
  roots =
    if asked.flake == "" then
      [ (head file) ]
    else
      [ (flake.outputs.packages.${system} or { }) (flake.outputs.legacyPackages.${system} or { }) flake.outputs ];
  sets = if asked.flake == "" then file else roots;

  select = builtins.foldl' (set: name: set.${name} or null);
  found = filter (it: it != null) (map (root: select root asked.attribute) roots);
  named =
    if found == [ ] then
      refuse "It has no attribute ${concatStringsSep "." asked.attribute}."
    else if (head found).type or "" != "derivation" then
      refuse "It is no derivation: name an attribute after `#`."
    else
      head found;

  toolkits = filter (set: set ? ${cudaSet}) sets;
  arguments = intersectAttrs (named.override.__functionArgs or { }) (
    asked.switches // when (toolkits != [ ]) { cudaPackages = (head toolkits).${cudaSet}; }
  );
  package = if arguments == { } then named else named.override arguments;
  own = package.drvAttrs;

  tree =
    if hash == "" then
      builtins.path { path = /. + source; name = "source"; }
    else
      (builtins.fetchTree { type = "path"; path = source; narHash = hash; }).outPath;

  # The tree unpacks as `source`. It is the folder below that already, if the package has a subdir.
  below = match "(\\./)?[^/]+/(.*[^/])/*" (toString own.sourceRoot or "");
  folder = if below != null && builtins.pathExists "${tree}/${elemAt below 1}" then elemAt below 1 else "";

  changes =
    {
      src = {
        name = "source";
        outPath = tree;
        rev = own.src.rev or "";
        tag = own.src.tag or null;
        meta = own.src.meta or { };
      };
    }
    // when (own ? patches) { patches = [ ]; }
    // when (toString own.sourceRoot or "" != "") { sourceRoot = if folder == "" then "source" else "source/${folder}"; }
    // when (own ? version && asked.version != "") { inherit (asked) version; }
    // when (asked.salt != "") { patchhubSalt = asked.salt; };

  derived =
    if !(own ? src) || own.srcs or [ ] != [ ] then
      refuse "It has no single `src` to replace: name the derivation that compiles the package, such as an unwrapped one."
    else if own.outputHash or null != null then
      refuse "Its output is fixed, so Nix would not sandbox it: name the derivation that compiles the package."
    else if package ? overrideAttrs then
      package.overrideAttrs (_: changes)
    else
      derivation (own // changes);

  patches = tryEval (length (if builtins.isList own.patches or null then own.patches else [ ]));
in
{
  inherit derived;
  facts = {
    inherit tree folder;
    drv = derived.drvPath;
    version = toString own.version or "";
    patches = if patches.success then patches.value else 0;
  };
  original = package.drvPath;
  originalSource = attrNames (builtins.getContext "${own.src}");
}
