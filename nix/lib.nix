# Reads a lock file from `patchhub nix lock`. Builtins only, pure, and no import from derivation.
let
  inherit (builtins)
    attrNames
    concatStringsSep
    elem
    elemAt
    filter
    head
    ;

  decide = import ./conditions.nix;
  testsIn =
    condition:
    if elem (head condition) [ "and" "or" "not" ] then
      builtins.concatMap testsIn (builtins.tail condition)
    else
      [ condition ];

  # builtins.fetchurl takes `sha256`; nixpkgs' prefers `hash`, and may be a functor.
  fetchWith =
    fetchurl: name: url: hash:
    let
      known = fetchurl.__functionArgs or (if builtins.isFunction fetchurl then builtins.functionArgs fetchurl else { });
    in
    fetchurl (
      { inherit url; ${if known ? hash then "hash" else "sha256"} = hash; }
      // (if known == { } || known ? name then { inherit name; } else { })
    );

  # In place of nixpkgs' replaceVars, for values that are not derivations.
  fillIn =
    name: file: values:
    let
      names = filter (key: values.${key} != null) (attrNames values);
    in
    if builtins.isAttrs file then
      throw "patchhub: ${name} is a template. With your own fetchurl, pass nixpkgs' replaceVars too."
    else
      builtins.toFile name (
        builtins.replaceStrings (map (key: "@${key}@") names) (map (key: "${values.${key}}") names) (
          builtins.readFile file
        )
      );
in
{
  # The patch files for one release and toolchain, in order. It throws rather than leave one out.
  patchesFor =
    {
      lock,
      package,
      version,
      axes ? { },
      parameters ? { },
      fetchurl ? builtins.fetchurl,
      replaceVars ? null,
      # For overlay.nix: the lock's content, the axes that are not given, the entries to leave out, and
      # the package's own way to fill in a template.
      locked ? builtins.fromJSON (builtins.readFile lock),
      readAxis ? null,
      skip ? _: false,
      refill ? _: null,
    }:
    let
      fail = message: throw "patchhub: ${package} ${version}: ${message}";

      packageEntry =
        locked.packages.${package}
          or (fail "the lock has no such package, only: ${toString (attrNames locked.packages)}.");
      releases =
        packageEntry.releases
          or (fail "refused: ${packageEntry.refused}. `patchhub package show ${package}` has the reason.");
      series =
        releases.${version} or (fail (
          "the lock does not cover this version, only: ${toString (attrNames releases)}. "
          + "Run `patchhub nightly` and `patchhub nix lock`; add `--version` for a release that is not watched."
        ));

      tests = builtins.concatMap (entry: if entry ? when then testsIn entry.when else [ ]) series;
      read = builtins.mapAttrs (
        name: tests:
        readAxis {
          inherit name;
          isText = builtins.any (test: elem (head test) [ "==" "!=" ] && builtins.match "[0-9].*" (elemAt test 2) == null) tests;
        }
      ) (builtins.groupBy (test: elemAt test 1) tests);
      holds = decide ((if readAxis == null then { } else read) // axes);

      isSelected =
        entry:
        let
          answer = if entry ? when then holds entry.when else true;
        in
        if builtins.isString answer then
          fail "cannot tell whether ${entry.name} is needed: ${answer}. Set it in `axes`; null means none."
        else
          answer;
      selected = filter (entry: !skip entry && isSelected entry) series;
      refused = map (entry: "${entry.name} (${entry.refused})") (filter (entry: entry ? refused) selected);
      lacking = entry: filter (name: !(parameters ? ${name})) entry.parameters or [ ];
      isRefilled = entry: lacking entry != [ ] && lacking entry == entry.parameters && refill entry != null;
      unfilled = builtins.concatMap lacking (filter (entry: !isRefilled entry) selected);

      vendored =
        entry:
        let
          file = dirOf lock + "/${locked.vendor}/${package}/${entry.name}-${builtins.substring 0 12 entry.sha256}.patch";
        in
        if builtins.pathExists file && builtins.hashFile "sha256" file == entry.sha256 then
          file
        else
          fail "${toString file} is missing, or its hash is not the locked one. Run `patchhub nix lock` again.";

      fileOf =
        entry:
        let
          name = "${entry.name}.patch";
          file =
            if locked ? vendor then
              vendored entry
            else
              fetchWith fetchurl name "${locked.url}/blobs/${entry.sha256}.patch" entry.hash;
          # replaceVars fails on any @name@ that is left, unless it was given as null.
          values = builtins.listToAttrs (
            map (name: { inherit name; value = parameters.${name}; }) entry.parameters
            ++ map (name: { inherit name; value = null; }) entry.kept or [ ]
          );
        in
        if !(entry ? parameters) then
          file
        else if isRefilled entry then
          refill entry file
        else if replaceVars != null then
          replaceVars file values
        else
          fillIn name file values;
    in
    if locked.format or null != 1 then
      throw "patchhub: ${toString lock} is not a lock file of format 1. Update nix/lib.nix."
    else if refused != [ ] then
      fail "the series is refused: ${concatStringsSep ", " refused}. `patchhub resolve` has the reason."
    else if unfilled != [ ] then
      fail "a template needs `parameters` for: ${toString unfilled}."
    else
      map fileOf selected;
}
