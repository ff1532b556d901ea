"""The benchmark's suites. Each has `run(bench)`, which yields rows for the page."""
