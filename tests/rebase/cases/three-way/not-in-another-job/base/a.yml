jobs:
  a:
    runs-on: linux
    steps:
      - checkout
      - configure
      - build
      - test
      - upload
