# Copy this file to .github/workflows/evals.yml, then set TOUCHSTONE and SPEC.
name: Evals

on:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

env:
  # A git URL, best pinned to a commit, or the path of a checkout in this repository.
  TOUCHSTONE: git+https://github.com/YOUR-ORG/touchstone@main
  SPEC: evals/evals.tstone

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$TOUCHSTONE"

      # The job fails when a gate fails (1), is inconclusive (3) or is left undecided by errors or the budget (4).
      - name: Run the gate
        run: >-
          touchstone run "$SPEC" --budget 5
          --report reports/report.html --report reports/summary.md --report reports/junit.xml
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}

      - name: Write the job summary
        if: ${{ !cancelled() && hashFiles('reports/summary.md') != '' }}
        run: cat reports/summary.md >> "$GITHUB_STEP_SUMMARY"

      - name: Upload the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: touchstone-report
          path: reports/
          if-no-files-found: ignore
