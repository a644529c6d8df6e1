# Sourced before a build. From here on, compiler.sh sees every call of a compiler.
export PATCHHUB_STATE=/src/.patchhub
mkdir -p $PATCHHUB_STATE/calls $PATCHHUB_STATE/real
export PATCHHUB_REAL_PATH="$PATH" PATCHHUB_NVCC="$(command -v nvcc)"
: > $PATCHHUB_STATE/began
if [ -z "${PATCHHUB_PASS_ON-}" ]; then
  gcc -x c -fPIC -c /dev/null -o $PATCHHUB_STATE/empty.o
  gcc -shared $PATCHHUB_STATE/empty.o -o $PATCHHUB_STATE/empty.so
  gcc -DREAL_PATH="\"$PATH\"" /opt/patchhub/stand-ins/launcher.c -o $PATCHHUB_STATE/launcher
  export PYTHONPATH="/opt/patchhub/stand-ins/python${PYTHONPATH:+:$PYTHONPATH}"
fi
PATH="/opt/patchhub/stand-ins/bin:$PATH"
export CMAKE_PREFIX_PATH="/opt/patchhub/stand-ins${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}" # searched before PATH
if [ -n "$PATCHHUB_NVCC" ]; then
  # Builds call nvcc by its full path, so they get a toolkit in NVIDIA's layout whose nvcc is ours.
  toolkit=$PATCHHUB_STATE/cuda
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
