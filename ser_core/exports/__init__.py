"""File exports: CSV and LaTeX tables, Praat TextGrids and the HTML report."""
