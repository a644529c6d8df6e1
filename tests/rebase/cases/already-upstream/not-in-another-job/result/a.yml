jobs:
  b:
    runs-on: linux
    steps:
      - checkout
      - configure
      - lint-everything
      - build
      - test
      - upload
  a:
    runs-on: linux
    steps:
      - checkout
      - configure
      - lint-everything
      - build
      - test
      - upload
