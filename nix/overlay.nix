# An overlay that gives packages their locked series. docs/nix.md describes the options.
{
  lock,
  packages ? { },
  pythonPackages ? { },
}:
final: prev:
let
  inherit (builtins) filter head isString match tail;
  inherit (import ./lib.nix) patchesFor;

  locked = builtins.fromJSON (builtins.readFile lock);

  flatten = it: if builtins.isList it then builtins.concatMap flatten it else filter (it: it != null && it != "") [ it ];
  words = text: filter (it: isString it && it != "") (builtins.split "[[:space:]]+" text);
  plainText = builtins.unsafeDiscardStringContext;

  # The name of the file or download that one of a package's own patches is made from.
  originOf =
    patch:
    let
      source = if builtins.isAttrs patch then patch.url or (head patch.urls or [ patch.src or patch.name or "" ]) else patch;
      name = plainText (baseNameOf (toString source));
      inStore = match "[0-9a-z]{32}-(.+)" name;
    in
    if builtins.isAttrs source then originOf source else if inStore == null then name else head inStore;

  # As `import` spells a version.
  orderable =
    version:
    if match "unstable-.*" version != null then "0-${version}" else head (flatten [ (match "v([0-9].*)" version) version ]);

  # Whether a hook has every text of an entry's substitutions, however the shell quotes them.
  hasSubstitutions =
    hook: version: entry:
    let
      quoting = [ "'" "\"" "\\" " " "\t" "\n" ];
      unquoted = builtins.replaceStrings (quoting ++ [ "@version@" ]) (map (_: "") quoting ++ [ version ]);
      script = unquoted (plainText (toString hook));
      has = text: text == "" || builtins.replaceStrings [ text ] [ "" ] script != script;
      # A rule is the old text, the new text, and the files.
      isThere =
        rule:
        builtins.all (text: has (unquoted text)) (
          [ (head rule + head (tail rule)) ] ++ map baseNameOf (tail (tail rule))
        );
    in
    entry ? substitutions && has "substituteInPlace" && builtins.all isThere entry.substitutions;

  # `patchFlags` holds for every patch, and a served one is for -p1. Null if the flags are right already.
  flagsForP1 =
    flags:
    let
      parts = builtins.split " (-[[:alpha:]]*p ?|--strip[= ])([0-9]+)" " ${toString flags}";
      levels = map (found: builtins.elemAt found 1) (filter builtins.isList parts);
      lettersOf = found: map (it: " -${it}") (flatten (match "-([[:alpha:]]+)p ?" (head found)));
      others = toString (map (part: if isString part then part else lettersOf part) parts);
    in
    if words (toString flags) == [ ] || levels == [ "1" ] then null else words others ++ [ "-p1" ];

  # `package` has no series. `seen` is the same with the user's later changes, such as another version.
  withSeries =
    attribute: options: package: seen:
    let
      name = options.package or (if locked.packages ? ${attribute} then attribute else seen.pname or attribute);
      stated = options.version or seen.version or (builtins.parseDrvName seen.name).version;
      version = if locked.packages.${name}.releases or { } ? ${stated} then stated else orderable stated;
      fail = message: throw "patchhub: ${name} ${version}: ${message}";

      own = flatten (package.patches or [ ]);
      importedAs = patch: locked.packages.${name}.imported.${originOf patch} or null;
      others = filter (patch: importedAs patch == null) own;
      replace =
        options.replace or (
          if others == [ ] || builtins.length others == builtins.length own then
            others == [ ]
          else
            fail (
              "its patch ${originOf (head others)} was not imported with the others. Import the package again, "
              + "or set `replace`: true drops all of its own patches, and false keeps them."
            )
        );

      series = patchesFor {
        inherit lock locked version;
        package = name;
        # nixpkgs' fetchurl needs curl, so it cannot fetch for what curl depends on.
        fetchurl = options.fetchurl or final.stdenv.fetchurlBoot or final.fetchurl;
        replaceVars = final.replaceVars or null;
        parameters = options.parameters or { };
        axes = options.axes or { };
        readAxis = import ./axes.nix {
          inherit options package;
          pkgs = final;
        };
        skip = hasSubstitutions (seen.postPatch or "") stated;
        refill =
          entry:
          let
            templates = filter (it: it ? src && it ? overrideAttrs && importedAs it == entry.name) own;
          in
          if builtins.length templates != 1 then null else file: (head templates).overrideAttrs (_: { src = file; });
      };
      flags = flagsForP1 (package.patchFlags or null);
    in
    package.overrideAttrs (
      old:
      {
        patches =
          if replace then
            series
          else if own != [ ] && series != [ ] && flags != null then
            fail (
              "its own patches need `patchFlags = ${toString old.patchFlags}`, and the series needs -p1. "
              + "Import them, and lock again."
            )
          else
            own ++ series;
      }
      // (if old ? patchFlags then { patchFlags = if flags == null || !replace then old.patchFlags else flags; } else { })
    );

  # nixpkgs would repeat the first choice of a series after `.override`. So each override chooses again,
  # and then repeats the `changes` that were made on top of the series.
  follow =
    choose: package: changes:
    let
      result = changes (choose package (changes package));
      later =
        method: _: change:
        follow choose package (it: (changes it).${method} change);
      override = arguments: follow choose (package.override arguments) changes;
      methods = builtins.intersectAttrs {
        overrideAttrs = null;
        overrideDerivation = null;
        overridePythonAttrs = null;
      } result;
    in
    result
    // builtins.mapAttrs later methods
    // {
      ${if package ? override then "override" else null} =
        if builtins.isAttrs package.override then package.override // { __functor = _: override; } else override;
    };

  # Options may be a function of the final package set, for parameters that name packages.
  patchAll =
    set:
    builtins.mapAttrs (
      attribute: options:
      follow (withSeries attribute (if builtins.isFunction options then options final else options)) set.${attribute} (it: it)
    );
in
if pythonPackages == { } then
  patchAll prev packages
else if prev ? pythonPackagesExtensions then
  patchAll prev packages
  // {
    pythonPackagesExtensions = prev.pythonPackagesExtensions ++ [ (_: pythonPrev: patchAll pythonPrev pythonPackages) ];
  }
else
  throw "patchhub: `pythonPackages` needs a package set with pythonPackagesExtensions."
