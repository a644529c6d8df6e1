# Sourced before a build. From here on, compiler.sh sees every call of a compiler.
export STAND_IN_STATE=/src/.patchhub
mkdir -p $STAND_IN_STATE/calls $STAND_IN_STATE/real
export STAND_IN_REAL_PATH="$PATH" STAND_IN_NVCC="$(command -v nvcc)"
: > $STAND_IN_STATE/began
if [ -z "${STAND_IN_PASS_ON-}" ]; then
  gcc -x c -fPIC -c /dev/null -o $STAND_IN_STATE/empty.o
  gcc -shared $STAND_IN_STATE/empty.o -o $STAND_IN_STATE/empty.so
  gcc -DREAL_PATH="\"$PATH\"" /opt/patchhub/stand-ins/launcher.c -o $STAND_IN_STATE/launcher
  export PYTHONPATH="/opt/patchhub/stand-ins/python${PYTHONPATH:+:$PYTHONPATH}"
fi
PATH="/opt/patchhub/stand-ins/bin:$PATH"
export CMAKE_PREFIX_PATH="/opt/patchhub/stand-ins${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}" # searched before PATH
if [ -n "$STAND_IN_NVCC" ]; then
  # Builds call nvcc by its full path, so they get a toolkit in NVIDIA's layout whose nvcc is ours.
  toolkit=$STAND_IN_STATE/cuda
  mkdir -p $toolkit/bin $toolkit/include # Meson follows no link to a folder
  for headers in "$CUDA_HOME"/targets/*/include "$CUDA_HOME"/include; do
    [ ! -e "$headers/cuda.h" ] || [ -e $toolkit/include/cuda.h ] || ln -s "$headers"/* $toolkit/include
  done
  ln -sf /opt/patchhub/stand-ins/compiler.sh $toolkit/bin/nvcc
  for part in "$CUDA_HOME"/targets/*/* "$CUDA_HOME"/* "$CUDA_HOME"/bin/*; do
    [ ! -e "/opt/patchhub/stand-ins/bin/${part##*/}" ] || continue
    case $part in "$CUDA_HOME"/bin/*) link=$toolkit/bin/${part##*/};; *) link=$toolkit/${part##*/};; esac
    [ -e "$link" ] || [ ! -e "$part" ] || ln -s "$part" "$link"
  done
  export CUDA_HOME=$toolkit CUDA_PATH=$toolkit CUDA_ROOT=$toolkit CUDACXX=$toolkit/bin/nvcc
  CMAKE_PREFIX_PATH=/opt/patchhub/stand-ins:$toolkit:$CMAKE_PREFIX_PATH
  PATH="/opt/patchhub/stand-ins/bin:$toolkit/bin:$PATH"
fi
