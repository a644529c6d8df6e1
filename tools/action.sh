#!/usr/bin/env bash
# The two steps of action.yml. Its inputs arrive as INPUT_* variables, and each stays one argument.
set -euo pipefail

own="$RUNNER_TEMP/patchhub-action"
options=()

refuse() {
  echo "::error title=patchhub::$1"
  echo "exit-code=2" >>"$GITHUB_OUTPUT"
  exit 2
}

text() {
  if [ -n "$2" ]; then options+=("--$1=$2"); fi
}

switch() {
  case "${2,,}" in
    true) options+=("--$1") ;;
    false | "") ;;
    *) refuse "The input $1 must be true or false." ;;
  esac
}

install() {
  cd "$GITHUB_ACTION_PATH" # the checked tree's own settings for uv must not count
  [ -x "$own/uv" ] || python3 tools/get_uv.py "$own/uv"
  UV_PROJECT_ENVIRONMENT="$own/venv" "$own/uv" sync --frozen --no-dev --quiet --system-certs --python python3
}

check() {
  text since "$INPUT_SINCE"
  switch offline "$INPUT_OFFLINE"
  switch latest "$INPUT_LATEST"
  switch strict "$INPUT_STRICT"
  switch trust "$INPUT_TRUST"
  local annotations
  annotations=$(mktemp "$own/annotations.XXXXXX")
  as_text check --format=github 3>"$annotations"
  cat "$annotations"
}

refresh() {
  text onto "$INPUT_ONTO"
  text package "$INPUT_PACKAGE"
  text cuda "$INPUT_CUDA"
  switch verify "$INPUT_VERIFY"
  switch dry-run "$INPUT_DRY_RUN"
  local summary
  summary=$(mktemp "$own/summary.XXXXXX")
  as_text refresh 3>"$summary"
  cat "$summary" >>"$GITHUB_STEP_SUMMARY"
  echo "summary-file=$summary" >>"$GITHUB_OUTPUT"
  if [ "$status" = 1 ]; then echo "::error title=patchhub::The bump needs a person. See the job's summary."; fi
}

# Runs patchhub with its result on descriptor 3. What it logs quotes other people's text, so the runner
# must read no command from that.
as_text() {
  local token
  token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
  echo "::stop-commands::$token"
  status=0
  "$own/venv/bin/patchhub" "$@" "${options[@]}" -- "$INPUT_PATH" 2>&1 >&3 || status=$?
  echo "::$token::"
}

run() {
  while IFS= read -r line; do text repo "${line%$'\r'}"; done <<<"$INPUT_REPO"
  case "$INPUT_COMMAND" in
    check) check ;;
    refresh) refresh ;;
    *) refuse "The input command must be check or refresh." ;;
  esac
  echo "exit-code=$status" >>"$GITHUB_OUTPUT"
  exit "$status"
}

case "$1" in
  install) install ;;
  run) run ;;
esac
