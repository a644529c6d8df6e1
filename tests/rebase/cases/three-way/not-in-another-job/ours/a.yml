jobs:
  a:
    runs-on: linux
    steps:
      - checkout
      - configure
      - lint-everything
      - build
      - test
      - upload
