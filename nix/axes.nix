# The axes of a package: its platform, its switches and its CUDA toolkit. Builtins only.
#
# An axis that cannot be read is `{ unknown = "why"; }`. That throws only if a patch depends on it.
{
  pkgs,
  package,
  options,
}:
let
  inherit (builtins)
    attrNames
    concatStringsSep
    elem
    filter
    head
    isAttrs
    isString
    substring
    tail
    tryEval
    ;

  is = pattern: text: builtins.match pattern text != null;
  letters = text: builtins.genList (at: substring at 1 text) 26;
  lower = builtins.replaceStrings (letters "ABCDEFGHIJKLMNOPQRSTUVWXYZ") (letters "abcdefghijklmnopqrstuvwxyz");

  unknown = why: { unknown = why; };
  isUnknown = value: value ? unknown;
  takes = package.override.__functionArgs or { };
  stdenv = package.stdenv or pkgs.stdenv;
  config = pkgs.config or { };

  # Nix shows a package's arguments only to a function given to `override`, and all that such a function
  # can tell its caller is whether it threw. So the JSON of `read arguments` is found by bisection.
  printable = " !\"#$%&'()*+,-./0123456789:;<=>?@ABCDEFGHIJKLMNOPQRSTUVWXYZ[\\]^_`abcdefghijklmnopqrstuvwxyz{|}~";
  holds = test: !(tryEval (package.override (given: if test given then throw "yes" else { }))).success;
  fromArguments =
    read:
    let
      text = given: builtins.toJSON (read given);
      character =
        at: low: high:
        let
          middle = (low + high) / 2;
        in
        if middle == low then
          substring low 1 printable
        else if holds (given: substring at 1 (text given) < substring middle 1 printable) then
          character at low middle
        else
          character at middle high;
      from =
        at:
        if holds (given: builtins.stringLength (text given) <= at) then
          ""
        else
          character at 0 (builtins.stringLength printable) + from (at + 1);
    in
    if holds (given: builtins.seq (text given) false) then
      unknown "one of the package's arguments throws"
    else
      builtins.fromJSON (from 0);

  isGiven = name: holds (given: given ? ${name});
  isSameWith =
    arguments: (tryEval ((package.override arguments).drvAttrs == package.drvAttrs)).value;

  # A default is visible nowhere, but a switch is off if turning it off gives the same derivation.
  switchDefault =
    name: ifIdle:
    if !(package ? drvAttrs) then
      unknown "the default of `${name}` cannot be read"
    else if isSameWith { ${name} = false; } then
      ifIdle && isSameWith { ${name} = true; }
    else
      true;
  isSwitch = is "(enable|disable|with|without|use|is|has|build|do)[A-Z_].*|.*(Support|Enabled?|_support)";

  # `import` writes hostPlatform.isDarwin as is-darwin. This finds such a name again, at any depth.
  bare = name: builtins.replaceStrings [ "-" "_" ] [ "" "" ] (lower name);
  starts =
    set: words:
    let
      after =
        name: rest:
        if name == "" then
          [ rest ]
        else if rest != [ ] && substring 0 (builtins.stringLength (head rest)) name == head rest then
          after (substring (builtins.stringLength (head rest)) (-1) name) (tail rest)
        else
          [ ];
    in
    builtins.concatMap (name: map (rest: { inherit name rest; }) (after (bare name) words)) (attrNames set);
  within =
    value: words:
    if words == [ ] then
      [ value ]
    else if isAttrs value then
      builtins.concatMap (it: within value.${it.name} it.rest) (starts value words)
    else
      [ ];

  plain =
    { name, isText }:
    found:
    let
      value = head found;
    in
    if found == [ ] then
      unknown "the package has no ${name}"
    else if isAttrs value then
      if isText then
        value.pname or (unknown "${name} has no name")
      else
        value.pythonVersion or value.version or true
    else if builtins.isFunction value || builtins.isList value && !builtins.all isString value then
      unknown "${name} is no version, switch or list of names"
    else
      value;

  switches = filter (name: is "cuda_?support|(enable|with|use)_?cuda|cudaenabled" (lower name));
  switch =
    name:
    if takes ? ${name} && isGiven name then
      holds (given: !elem given.${name} [ false null ])
    else
      package.${name} or (switchDefault name (config.cudaSupport or false));
  toolkits = filter (name: takes ? ${name}) [ "cudaPackages" "cudatoolkit" ];

  hasCuda =
    let
      named = switches (attrNames takes);
      states = map switch (if named != [ ] then named else switches (attrNames package));
      mayChoose = builtins.any (name: is "config|acceleration|.*(gpu|nvidia|backend).*" (lower name));
      without = builtins.listToAttrs (map (name: { inherit name; value = throw "used"; }) toolkits);
    in
    options.cudaSupport or (
      if states != [ ] then
        if builtins.all (it: it == head states) states then
          head states
        else
          unknown "the package's switches ${concatStringsSep " and " named} disagree"
      else if toolkits == [ ] then
        config.cudaSupport or false
      else
        # A package that takes the toolkit and has nothing to turn it off, such as pycuda, always uses it.
        !(mayChoose (attrNames takes) && package ? drvAttrs && isSameWith without)
    );

  ofToolkit =
    axis:
    let
      inSet =
        set:
        if axis == "cuda" then
          set.cudaMajorMinorPatchVersion or set.cudaMajorMinorVersion or set.cudatoolkit.version or missing
        else
          set.${axis}.version or missing;
      missing = unknown "the package's cudaPackages has no ${axis} version";
      own = if axis == "cuda" then "cudatoolkit" else axis;
    in
    if options ? cudaPackages then
      inSet options.cudaPackages
    else if takes ? ${own} && isGiven own then
      fromArguments (given: if given.${own} == null then null else given.${own}.version or missing)
    else if package ? cudaPackages then
      inSet package.cudaPackages
    else if takes ? cudaPackages then
      if isGiven "cudaPackages" then fromArguments (given: inSet given.cudaPackages) else missing
    else if builtins.any (is "cudaPackages_.*") (attrNames takes) then
      unknown "the package chooses its own cudaPackages"
    else
      inSet (pkgs.cudaPackages or { });

  cudaAxis =
    axis:
    let
      version = ofToolkit axis;
    in
    if isUnknown hasCuda then
      hasCuda
    else if !hasCuda then
      null
    else if isUnknown version && axis == "cuda" then
      version // { isSet = true; }
    else
      version;

  otherAxis =
    axis:
    let
      words = filter isString (builtins.split "[-_]" axis.name);
      arguments = starts takes words;
      whole = filter (it: it.rest == [ ]) arguments;
      argument = head (whole ++ arguments);
      platforms = {
        build = stdenv.buildPlatform;
        target = stdenv.targetPlatform;
      };
      ofPlatform = within stdenv.hostPlatform words ++ within platforms words ++ within stdenv words;
      ofPython = if axis.name == "python" then within package [ "pythonmodule" ] else [ ];
      ofConfig = if takes ? config then within config words else [ ];
      ofCuda = if toolkits != [ ] then within (options.cudaPackages or package.cudaPackages or { }) words else [ ];
    in
    if whole == [ ] && (arguments == [ ] || ofPlatform != [ ]) then
      plain axis (ofPlatform ++ ofPython ++ within package words ++ ofConfig ++ ofCuda)
    else if isGiven argument.name then
      fromArguments (given: plain axis (within given.${argument.name} argument.rest))
    else if package ? ${argument.name} then
      plain axis (within package.${argument.name} argument.rest)
    else if whole != [ ] && isSwitch argument.name then
      switchDefault argument.name false
    else
      unknown "the default of `${argument.name}` cannot be read";
in
# `isText` says that the lock compares the axis with a name, such as mkl, and not with a version.
{ name, isText }@axis:
if elem name [ "cuda" "cudnn" "cudnn-frontend" ] then
  cudaAxis name
else if name == "cross" then
  stdenv.hostPlatform != stdenv.buildPlatform
else
  otherAxis axis
