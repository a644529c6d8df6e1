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
    else if elem axis [ "cuda" "cudnn" ] && match "[0-9]+(\\.[0-9]+)*(-[0-9]+)?" text == null then
      throw "patchhub: '${text}' is not a ${axis} version. Write it as in \"12.8\", or null for none."
    else
      text;

  numbers =
    pattern: text:
    let
      found = match pattern text;
      toInt = digits: builtins.fromJSON (head (match "0*([1-9][0-9]*|0)" digits));
    in
    if found == null then null else map toInt (splitOn "[._]" (head found));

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
      value = numbers "([0-9]+([._][0-9]+)*)[0-9A-Za-z._+~-]*" text;
      bound = numbers "([0-9]+(\\.[0-9]+)*)(\\.\\*)?" literal;
      possible = {
        "<" = less value bound;
        "=" = less value (next bound) && less bound (next value);
        ">" = less (next bound) (next value);
      };
      accepted = if op == "!=" then [ "<" ">" ] else characters op;
      answers = map (place: elem place accepted) (filter (place: possible.${place}) [ "<" "=" ">" ]);
    in
    if value != null && bound != null then
      if elem true answers && elem false answers then
        "${axis} ${text} is too coarse for `${axis} ${op} ${literal}`"
      else
        head answers
    else if op == "==" || op == "!=" then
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
    else if value == null then
      false
    else if op == "flag" then
      value != "0"
    else if op == "in" then
      elem (elemAt condition 2) (splitOn "[,; ]+" value)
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
