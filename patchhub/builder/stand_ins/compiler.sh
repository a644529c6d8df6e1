#!/bin/sh
# Stands in for cc, c++ and nvcc while a package's own build runs.
#
# A call for a source of the package is recorded, and leaves an empty object with a mark. Linking such
# objects leaves an empty library, or a launcher that builds the real program once the build runs it.
# Feature tests and all else go to the real compiler. With STAND_IN_PASS_ON, every call does.
[ -n "${BASH_VERSION-}" ] || exec bash "$0" "$@"

tool=${0##*/}
case $tool in cc) tool=gcc;; c++) tool=g++;; esac
state=${STAND_IN_STATE-}
words=("$@")

pass_on() {
  unset STAND_IN_STATE # nvcc calls the host compiler in turn
  PATH=${STAND_IN_REAL_PATH:-$PATH}
  exec "$tool" "${words[@]}"
}

[ -n "$state" ] || pass_on
case "$PWD $*" in *conftest* | *CMakeScratch* | *CMakeTmp* | *CompilerId* | *meson-private*) pass_on;; esac

sources=() inputs=() output= rule= links=yes shared= wants_rule= is_test=
while [ $# -gt 0 ]; do
  case $1 in
    -E | -M | -MM | --dryrun | -dryrun) pass_on;;
    -S | -fsyntax-only) is_test=yes;;
    -o | --output-file) output=$2; shift;;
    -MF | --dependency-output) rule=$2; shift;;
    -Wp,-MD,* | -Wp,-MMD,*) rule=${1#-Wp,*,}; rule=${rule%%,*};;
    -MD | -MMD) wants_rule=yes;;
    -MT | -MQ | -include | -imacros | -I | -D | -isystem) shift;;
    -c | --compile | -dc | --device-c | -dlink | -r | -ptx | --ptx | -cubin | --cubin | -fatbin | --fatbin) links=;;
    -shared | --shared) shared=yes;;
    -odir | -optf | -oFast) ;;
    -o?*) output=${1#-o};;
    -*) ;;
    @*) [ ! -f "${1#@}" ] || inputs+=($(<"${1#@}"));;
    *.c | *.cc | *.cpp | *.cxx | *.c++ | *.C | *.cu) sources+=("$1");;
    *.o | *.obj | *.lo | *.os | *.a | *.so | *.so.*) inputs+=("$1");;
  esac
  shift
done
case $output in /tmp/* | /dev/*) is_test=yes;; esac
[[ -z $is_test || -n ${STAND_IN_PASS_ON-} ]] || pass_on

record() { printf '%s\0' "$PWD" "$tool" "${words[@]}" > "$state/calls/$id"; }
printf -v id %013d-%05d%05d $$ $RANDOM $RANDOM # as long as the launcher's placeholder
own= empty=
for source in "${sources[@]}"; do
  case $source in /*) ;; *) source=$PWD/$source;; esac
  [[ $source = /src/* && -f $source ]] || pass_on
  own=yes
  # A small file may be a feature test, if the build wrote it or wants no word of it. It is quickly compiled.
  text= shipped=
  [[ ! $source -ot $state/began || /dev/stderr -ef /dev/null ]] || shipped=yes
  [ -n "$shipped" ] || IFS= read -r -d '' -n 4096 text < "$source"
  if [[ -n $shipped || ${#text} -ge 4096 || $text =~ include[^$'\n']*\.(c|cc|cpp|cxx|cu)[\"\>] ]]; then
    empty=yes
  fi
done
if [ -z "$empty" ] && [ ${#inputs[@]} -gt 0 ] && grep -qsaE 'PATCHHUB_EMPTY_|^!<thin>' -- "${inputs[@]}"; then
  empty=yes
fi
[ -z "$own$empty" ] || record
[[ -n $empty && -z ${STAND_IN_PASS_ON-} ]] || pass_on

leave() { { cat "$state/$1"; echo "PATCHHUB_EMPTY_$id"; } > "$2"; }
if [[ -z $links && -z $output ]]; then
  for source in "${sources[@]}"; do
    output=${source##*/}; output=${output%.*}.o
    leave empty.o "$output" || exit
  done
elif [ -z "$links" ]; then
  leave empty.o "$output" || exit
elif [ -n "$shared" ]; then
  leave empty.so "${output:=a.out}" || exit
else
  sed "s/PLACEHOLDER_FOR_THE_CALL/$id/" "$state/launcher" > "${output:=a.out}" && chmod +x "$output" || exit
fi
[[ -n $rule || -z $wants_rule ]] || rule=${output%.*}.d
[ -z "$rule" ] || echo "$output: ${sources[*]}" > "$rule"
