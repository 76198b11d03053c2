"""What is stored, and the figures that follow from it, for writers and readers alike.

`reports.results` loads these modules from this folder too. So they import only each other and
the standard library.
"""
