# Bumps one package, and opens a pull request with patchhub's summary.
name: Bump a package

on:
  workflow_dispatch:
    inputs:
      path:
        description: The package's folder
        required: true
      onto:
        description: The version to go to
        default: latest

permissions:
  contents: write
  pull-requests: write

jobs:
  refresh:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: your-org/patchhub@main
        id: bump
        with:
          command: refresh
          path: ${{ inputs.path }}
          onto: ${{ inputs.onto }}
      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
          TITLE: Bump ${{ inputs.path }}
          SUMMARY: ${{ steps.bump.outputs.summary-file }}
        run: |
          git add --all
          git diff --cached --quiet && exit 0
          git switch --create "bump/$GITHUB_RUN_ID"
          git -c user.name=patchhub -c user.email=patchhub@example.org commit --message "$TITLE"
          git push --set-upstream origin HEAD
          gh pr create --title "$TITLE" --body-file "$SUMMARY"
