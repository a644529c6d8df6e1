jobs:
  a:
    uses: shared
  b:
    runs-on: linux
    steps:
      - checkout
      - configure
      - build
      - test
      - upload
