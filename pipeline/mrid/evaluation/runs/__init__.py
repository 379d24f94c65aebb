"""The evaluation of a pipeline run: its reports, its classifiers and their controls, and two runs compared."""
