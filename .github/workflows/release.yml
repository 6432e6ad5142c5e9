# Builds the packages of a version's tag, and keeps them as the run's artifacts. It publishes nothing.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  packages:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
      - name: The tag is the version
        if: github.ref_type == 'tag'
        run: build/bin/pith --version | grep -F "pith ${GITHUB_REF_NAME#v} "
      - run: tools/dev package
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: build/packages
