# Copy this to .github/workflows/, and set the repository variable PITH_GIT_URL to where your Pith
# comes from, with a commit: https://HOST/pith.git@COMMIT.
name: Models
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          lfs: true
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "git+$PITH_GIT_URL"
        env:
          PITH_GIT_URL: ${{ vars.PITH_GIT_URL }}
      - run: pith check pith.json --junit pith.xml --summary pith.md
      - if: always()
        run: cat pith.md >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: pith-check
          path: pith.xml
