# The conditions of a lock file, decided as patchhub decides them. Builtins only.
#
# A version stands for every version that it begins, so `cuda == 12.8` holds for 12.8.1.
# `decide` gives true, false, or the text of what is missing or too coarse to tell.
let
  inherit (builtins)
    concatStringsSep
    elem
    elemAt
    filter
    genList
    head
    isString
    length
    match
    tail
    ;

  characters = text: genList (at: builtins.substring at 1 text) (builtins.stringLength text);
  lower = builtins.replaceStrings (characters "ABCDEFGHIJKLMNOPQRSTUVWXYZ") (
    characters "abcdefghijklmnopqrstuvwxyz"
  );
  splitOn = pattern: text: filter isString (builtins.split pattern text);
  is = pattern: text: match pattern text != null;
  toInt = digits: builtins.fromJSON (head (match "0*([1-9][0-9]*|0)" digits));
  trim = text: concatStringsSep "" (splitOn "^ +| +$" text);

  # The text of an axis's value, or null for a build without it.
  valueOf =
    axis: raw:
    let
      text =
        if builtins.isFloat raw then
          throw "patchhub: write the value of ${axis} as a string: as a number, 12.10 is 12.1."
        else if builtins.isBool raw then
          builtins.toJSON raw
        else if builtins.isList raw then
          concatStringsSep "," raw
        else
          trim (toString raw);
    in
    if raw == null || raw == [ ] || elem (lower text) [ "none" "false" "off" "no" ] then
      null
    else if text == "" then
      throw "patchhub: ${axis} has no value. Give one, or null for a build without it."
    else if
      elem axis [ "cuda" "cudnn" ] && !is "[0-4]?[0-9]|99|[0-9]+(\\.[0-9]+)+(-[0-9]+)?" text
    then
      throw "patchhub: '${text}' is not a ${axis} version. Write it as in \"12.8\", or null for none."
    else
      text;

  # The epoch, which is 0 unless written, and then the version's own numbers.
  numbers =
    pattern: text:
    let
      found = match "(([0-9]+)[:!])?${pattern}" text;
      epoch = elemAt found 1;
    in
    if found == null then
      null
    else
      map toInt ([ (if epoch == null then "0" else epoch) ] ++ splitOn "[._]" (elemAt found 2));

  # Whether a number such as 311 may be a version like 3.12 without its dots.
  lacksDots =
    axis: bare: dotted:
    let
      lead = head (splitOn "\\." dotted);
      width = builtins.stringLength lead;
      distance = toInt (builtins.substring 0 width bare) - toInt lead;
    in
    is "[0-9]{1,6}" bare
    && is "[0-9]+\\..*" dotted
    && width < builtins.stringLength bare
    && (
      is "((cuda|gpu|compute)[-_]?)?(sm|cc|arch|capability)" axis
      || is "[0-9]{3,}" bare && !is "20[0-9][0-9]" bare && distance * distance <= 4
    );

  # A list of GPUs has 9.0 if it has 9.0+PTX, 9.0a, sm_90 or 90-real.
  hasMember =
    axis: text: wanted:
    let
      names = splitOn "[][,;[:space:]'\"]+" (lower text);
      ofGpus = is ".*(cap|arch|gpu|gencode|compute|target).*|(cuda[-_]?)?(sms?|cc)" axis;
      architecture = match "(sm_?|compute_)?([0-9][0-9]?)\\.?([0-9])([af]?)(\\+ptx|-real|-virtual)?";
      asked = architecture (lower wanted);
      gives =
        found:
        found != null
        && (ofGpus || head found != null || elemAt found 4 != null)
        && elemAt found 1 == elemAt asked 1
        && elemAt found 2 == elemAt asked 2
        && elem (elemAt asked 3) [ "" (elemAt found 3) ]
        && (elemAt asked 4 != "+ptx" || elemAt found 4 == "+ptx");
      vague = filter (is "(all|all-major|native|auto|common|kepler|maxwell|pascal|volta|turing|ampere|ada|hopper|blackwell)(\\+[a-z]+)*") names;
    in
    if elem (lower wanted) names || asked != null && builtins.any gives (map architecture names) then
      true
    else if asked != null && ofGpus && vague != [ ] then
      throw "patchhub: `${head vague}` in ${axis} does not say whether it has ${wanted}. Name the architectures."
    else
      false;

  # Missing numbers count as zero.
  less =
    a: b:
    let
      first = list: if list == [ ] then 0 else head list;
      rest = list: if list == [ ] then [ ] else tail list;
    in
    b != [ ] && (first a < first b || (first a == first b && less (rest a) (rest b)));

  next = list: genList (at: elemAt list at + (if at == length list - 1 then 1 else 0)) (length list);

  compare =
    axis: text: op: literal:
    let
      value = numbers "[vV]?([0-9]+([._][0-9]+)*)[0-9A-Za-z._+~-]*" text;
      bound = numbers "([0-9]+(\\.[0-9]+)*)(\\.\\*)?" literal;
      accepted = if op == "!=" then [ "<" ">" ] else characters op;
      answer =
        value: bound:
        let
          possible = {
            "<" = less value bound;
            "=" = less value (next bound) && less bound (next value);
            ">" = less (next bound) (next value);
          };
          answers = map (place: elem place accepted) (filter (place: possible.${place}) [ "<" "=" ">" ]);
        in
        if elem true answers && elem false answers then
          "${axis} ${text} is too coarse for `${axis} ${op} ${literal}`"
        else
          head answers;
      hasEpoch = is "[0-9]+[:!].*";
      undecided = cause: throw "patchhub: `${axis} ${op} ${literal}` cannot be decided for ${text}: ${cause}.";
    in
    if value != null && bound != null then
      if lacksDots axis text literal || lacksDots axis literal text then
        undecided "one of the two may lack its dots"
      else if hasEpoch text != hasEpoch literal && answer (tail value) (tail bound) != answer value bound then
        undecided "only one of the two has an epoch"
      else
        answer value bound
    else if (op == "==" || op == "!=") && !(bound != null && is "[0-9].*" text) then
      (lower text == lower literal) == (op == "==")
    else
      throw "patchhub: `${axis} ${op} ${literal}` needs a version, but ${axis} is '${text}'.";

  decide =
    axes: condition:
    let
      op = head condition;
      parts = map (decide axes) (tail condition);
      undecided = filter isString parts;
      settledBy =
        answer:
        if elem answer parts then answer else if undecided != [ ] then head undecided else !answer;
      axis = elemAt condition 1;
      value = valueOf axis axes.${axis};
    in
    if op == "and" then
      settledBy false
    else if op == "or" then
      settledBy true
    else if op == "not" then
      if undecided != [ ] then head undecided else !head parts
    else if !(axes ? ${axis}) then
      "${axis} is missing"
    else if axes.${axis} ? unknown then
      if op == "flag" && axes.${axis} ? isSet then true else "${axis} is missing, since ${axes.${axis}.unknown}"
    else if value == null then
      false
    else if op == "flag" then
      value != "0"
    else if op == "in" then
      hasMember axis value (elemAt condition 2)
    else
      compare axis value op (elemAt condition 2);
in
axes:
decide (
  builtins.listToAttrs (
    map (name: {
      name = lower name;
      value = axes.${name};
    }) (builtins.attrNames axes)
  )
)
