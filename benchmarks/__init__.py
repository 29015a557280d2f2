"""The measurements in docs/benchmarks.md.

Each `measure_*` function takes the directory that holds emodb, ravdess and tess, and yields the
rows of one table.
"""
