jobs:
  a:
    uses: shared
  b:
    runs-on: linux
    steps:
      - checkout
      - configure
      - lint-everything
      - build
      - test
      - upload
