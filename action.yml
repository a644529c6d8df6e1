name: patchhub
description: Check the patches of a packaging repository, or finish a version bump in place.

inputs:
  command:
    description: check or refresh.
    default: check
  path:
    description: The tree to check, or the package to refresh.
    default: .
  repo:
    description: A git repository in place of the source. For check, one NAME=REPO on each line.
    default: ""
  since:
    description: For check. Only the packages touched since this commit, which the checkout must have.
    default: ""
  offline:
    description: For check. Download no source.
    default: "false"
  latest:
    description: For check. Also say which patches the newest release has.
    default: "false"
  strict:
    description: For check. Fail on warnings, and on what could not be checked.
    default: "false"
  trust:
    description: For check. Let definitions name private hosts, and files outside the tree.
    default: "false"
  onto:
    description: For refresh. The version, tag or commit to go to.
    default: latest
  package:
    description: For refresh. Which package, if the file has several.
    default: ""
  verify:
    description: For refresh. Compile the bump first.
    default: "false"
  cuda:
    description: For refresh. The CUDA version for verify.
    default: ""
  dry-run:
    description: For refresh. Change no file.
    default: "false"

outputs:
  exit-code:
    description: 0 done, 1 needs a person, 2 bad input, 3 a fault.
    value: ${{ steps.patchhub.outputs.exit-code }}
  summary-file:
    description: For refresh. A file with the Markdown summary, for a pull request.
    value: ${{ steps.patchhub.outputs.summary-file }}

runs:
  using: composite
  steps:
    - name: Install patchhub
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/tools/action.sh" install
    - name: Run patchhub
      id: patchhub
      shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_REPO: ${{ inputs.repo }}
        INPUT_SINCE: ${{ inputs.since }}
        INPUT_OFFLINE: ${{ inputs.offline }}
        INPUT_LATEST: ${{ inputs.latest }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_TRUST: ${{ inputs.trust }}
        INPUT_ONTO: ${{ inputs.onto }}
        INPUT_PACKAGE: ${{ inputs.package }}
        INPUT_VERIFY: ${{ inputs.verify }}
        INPUT_CUDA: ${{ inputs.cuda }}
        INPUT_DRY_RUN: ${{ inputs.dry-run }}
      run: bash "$GITHUB_ACTION_PATH/tools/action.sh" run
